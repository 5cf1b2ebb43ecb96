#include "runtime/hotspot/unloading.h"

#include "os/os.h"
#include "runtime/hotspot/counters/perf_data.h"

/* A JVM that exits this soon after freeing something may have freed more since our last poll. */
#define RECENT_FREE SECOND

enum {
    FIRST_JDK_WITHOUT_SWEEPER = 20,
};

static bool add_part(struct jvm_counter *counter, uint64_t address, uint8_t size)
{
    if (address)
        counter->parts[counter->part_count++] = (struct vm_field){address, size};
    return address;
}

void unloading_init(struct unloading *unloading, const struct vm *vm)
{
    const struct layout *layout = &vm->layout;
    *unloading = (struct unloading){.has_sweeper = vm->version < FIRST_JDK_WITHOUT_SWEEPER};
    CLEANUP(perf_data_deinit) struct perf_data data;
    perf_data_read(&data, vm);
#define ADD(counter, name) add_part(counter, perf_data_find(&data, name), sizeof(uint64_t))
    /* Classes and code are freed only in a collection that starts after they last ran. So the
     * number of collections stands in for the finer counters, which -XX:-UsePerfData hides. */
    struct jvm_counter collections = {0};
    uint64_t heap = layout->collections.size ? vm_get_static(vm, layout->java_heap) : 0;
    add_part(&collections, heap ? heap + layout->collections.value : 0, layout->collections.size);

    /* services/classLoadingService.cpp counts a class before its metaspace is purged. */
    if (!ADD(&unloading->methods.frees, "java.cls.unloadedClasses"))
        unloading->methods.frees = collections;
    ADD(&unloading->methods.allocations, "java.cls.loadedClasses");

    ADD(&unloading->code.allocations, "sun.ci.totalCompiles");
    unloading->code.frees = unloading->methods.frees;
    if (!unloading->has_sweeper) {
        /* Collector 0 is the young one, which frees no code. The others count each full
         * collection, and each pause of a concurrent cycle, as it begins. */
        bool has_full = ADD(&unloading->code.frees, "sun.gc.collector.1.invocations");
        if (!ADD(&unloading->code.frees, "sun.gc.collector.2.invocations") && !has_full)
            unloading->code.frees = collections;
    }
#undef ADD
    unloading_poll(unloading, vm);
}

static void set_value(struct jvm_counter *counter, const struct vm *vm, uint64_t value)
{
    if (value != counter->value)
        counter->changed_by = live_now(vm->process);
    counter->value = value;
}

/* False if the process has gone. */
static bool poll_counter(struct jvm_counter *counter, const struct vm *vm)
{
    uint64_t sum = counter->part_count ? 0 : counter->value + 1;
    for (size_t index = 0; index < counter->part_count; index++) {
        uint64_t part = 0;
        if (!live_read(vm->process, counter->parts[index].value, &part, counter->parts[index].size))
            return false;
        sum += part;
    }
    set_value(counter, vm, sum);
    return true;
}

static bool poll_frees(struct jvm_counter *frees, const struct vm *vm)
{
    if (poll_counter(frees, vm))
        return true;
    if (frees->changed_by && live_now(vm->process) - frees->changed_by < RECENT_FREE)
        set_value(frees, vm, frees->value + 1);
    return false;
}

void unloading_poll(struct unloading *unloading, const struct vm *vm)
{
    unloading->polled_at = live_now(vm->process);
    if (poll_frees(&unloading->methods.frees, vm))
        poll_counter(&unloading->methods.allocations, vm);
    if (poll_frees(&unloading->code.frees, vm))
        poll_counter(&unloading->code.allocations, vm);
}

void validity_extend(struct validity *validity, const struct reuse_counters *counters,
                     const struct vm *vm, uint64_t until)
{
    validity->until = until;
    /* If the sample is older than the last free, the read may be of freed memory. So it is not
     * trusted for later samples. */
    validity->frees = vm->time >= counters->frees.changed_by ? counters->frees.value : UINT64_MAX;
    validity->allocations = counters->allocations.value;
}

uint64_t reuse_poll_frees(struct reuse_counters *counters, const struct vm *vm)
{
    poll_frees(&counters->frees, vm);
    return counters->frees.changed_by;
}

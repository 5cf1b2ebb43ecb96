#include "capture/uprobes/hit_cost.h"

#include <errno.h>
#include <fcntl.h>

#include "arch/linux/breakpoint.h"
#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/proc.h"

enum {
    ROUNDS = 9,
    CALLS_IN_A_ROUND = 32,
    CALIBRATION_FUNCTION = CALL_COUNTER_MAX_FUNCTIONS - 1,
};

struct own_code {
    struct mapping_visitor visitor;
    uint64_t address;
    uint64_t offset;
};

static void on_mapping(struct mapping_visitor *visitor, const struct mapping_event *mapping)
{
    struct own_code *code = CONTAINER_OF(visitor, struct own_code, visitor);
    if (code->address >= mapping->start && code->address < mapping->end)
        code->offset = code->address - mapping->start + mapping->file_offset;
}

static int compare_times(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

static struct error *measure(struct call_counter *counter, void (*function)(void), uint64_t *cost)
{
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    struct own_code code = {{on_mapping}, .address = (uintptr_t)function};
    if (!descriptor_read_file("/proc/self/maps", &maps))
        proc_parse_maps(buffer_string(&maps), &code.visitor);
    AUTO_CLOSE int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    if (file < 0 || !code.offset)
        return error_system(file < 0 ? errno : ENOENT, "finding stackout's own code");
    uint32_t pid = (uint32_t)getpid();
    union call_counter_cookie cookie = {
        {.pid = pid, .function = CALIBRATION_FUNCTION, .role = CALL_COUNTER_ENTRY}};
    int refusal = call_counter_attach(counter, &(struct uprobe){file, code.offset, cookie, pid});
    if (refusal)
        return error_add(error_system(refusal, "trying a probe"),
                         "in a container, add the SYS_ADMIN capability");
    ARRAY(uint64_t) rounds = {0};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t began = os_monotonic_time();
        for (int call = 0; call < CALLS_IN_A_ROUND; call++)
            function();
        array_push(&rounds, (os_monotonic_time() - began) / CALLS_IN_A_ROUND);
    }
    array_sort(&rounds, compare_times);
    *cost = rounds.items[ROUNDS / 2];
    array_deinit(&rounds);
    return NULL;
}

struct error *hit_cost_measure(struct call_counter *counter, struct hit_cost *cost)
{
    call_counter_switch(counter, CALIBRATION_FUNCTION, true);
    TRY(measure(counter, breakpoint_emulated_function, &cost->emulated));
    TRY(measure(counter, breakpoint_stepped_function, &cost->stepped));
    call_counter_switch(counter, CALIBRATION_FUNCTION, false);
    call_counter_release(counter, 0);
    call_counter_set_hit_costs(counter, cost->emulated, cost->stepped);
    const call_counter_rows *rows = call_counter_read(counter);
    uint64_t calls = 0;
    array_each (row, rows) {
        calls += row->value.calls;
        call_counter_forget(counter, &row->key);
    }
    if (calls != 2ULL * ROUNDS * CALLS_IN_A_ROUND)
        return error_new("a trial of this kernel's probes gave a wrong count");
    return NULL;
}

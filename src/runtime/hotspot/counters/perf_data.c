#include "runtime/hotspot/counters/perf_data.h"

/* Offsets in PerfDataPrologue and PerfDataEntry, in OpenJDK's
 * src/hotspot/share/runtime/perfMemory.hpp. They are stable, since tools of any version read the
 * hsperfdata files. */
enum {
    PROLOGUE_USED = 8,
    PROLOGUE_FIRST_ENTRY = 24,
    ENTRY_NAME = 4,
    ENTRY_DATA = 16,
};

void perf_data_read(struct perf_data *data, const struct vm *vm)
{
    uint64_t start = vm_get_static(vm, vm->layout.counters);
    uint64_t size = start ? live_peek(vm->process, start + PROLOGUE_USED, sizeof(uint32_t)) : 0;
    *data = (struct perf_data){.start = start};
    vm_copy(vm, start, size, &data->copy);
}

void perf_data_deinit(struct perf_data *data)
{
    buffer_deinit(&data->copy);
}

static uint32_t number_at(struct cursor bytes, size_t offset)
{
    cursor_bytes(&bytes, offset);
    return cursor_u32(&bytes);
}

uint64_t perf_data_find(const struct perf_data *data, const char *name)
{
    if (!data->copy.size)
        return 0;
    struct cursor entry = cursor_over(data->copy.bytes, data->copy.size);
    for (uint32_t step = number_at(entry, PROLOGUE_FIRST_ENTRY); step && cursor_bytes(&entry, step);
         step = number_at(entry, 0)) {
        struct cursor text = entry;
        cursor_bytes(&text, number_at(entry, ENTRY_NAME));
        if (text.left > strlen(name) && memcmp(text.next, name, strlen(name) + 1) == 0)
            return data->start + (data->copy.size - entry.left) + number_at(entry, ENTRY_DATA);
    }
    return 0;
}

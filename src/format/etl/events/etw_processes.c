#include "format/etl/events/etw_processes.h"

etw_processes etw_processes_list(const struct etw_metadata *metadata, const struct map *samples)
{
    etw_processes list = {0};
    CLEANUP(map_deinit)
    struct map numbers = {0}; /* (pid, name) -> its position in the list, from 1 */
    CLEANUP(map_deinit) struct map current = {0}; /* pid -> the same, for the entry at hand */
    CLEANUP(map_deinit) struct map counted = {0}; /* (tid, such a position) */
    array_each (entry, &metadata->list) {
        if (entry->subject == ETW_SUBJECT_PROCESS) {
            if (!map_get(&numbers, entry->pid, (uintptr_t)entry->name)) {
                array_push(&list, (struct etw_process){entry->name, .pid = entry->pid});
                map_put(&numbers, entry->pid, (uintptr_t)entry->name, list.count);
            }
            map_put(&current, entry->pid, 0, map_get(&numbers, entry->pid, (uintptr_t)entry->name));
        }
        uint64_t number = map_get(&current, entry->pid, 0);
        if (entry->subject == ETW_SUBJECT_THREAD && number && list.items &&
            !map_get(&counted, entry->tid, number)) {
            map_put(&counted, entry->tid, number, true);
            list.items[number - 1].samples += map_get(samples, entry->tid, 0);
        }
    }
    return list;
}

#include "format/etl/events/etw_processes.h"

etw_processes etw_processes_list(const struct etw_facts *facts, const struct map *samples)
{
    etw_processes list = {0};
    CLEANUP(map_deinit) struct map numbers = {0}; /* (pid, name) -> its place in the list, from 1 */
    CLEANUP(map_deinit) struct map current = {0}; /* pid -> the same, for the fact at hand */
    CLEANUP(map_deinit) struct map counted = {0}; /* (tid, such a place) */
    array_each (fact, &facts->list) {
        if (fact->subject == ETW_FACT_PROCESS) {
            if (!map_get(&numbers, fact->pid, (uintptr_t)fact->name)) {
                array_push(&list, (struct etw_process){fact->name, .pid = fact->pid});
                map_put(&numbers, fact->pid, (uintptr_t)fact->name, list.count);
            }
            map_put(&current, fact->pid, 0, map_get(&numbers, fact->pid, (uintptr_t)fact->name));
        }
        uint64_t number = map_get(&current, fact->pid, 0);
        if (fact->subject == ETW_FACT_THREAD && number && list.items &&
            !map_get(&counted, fact->tid, number)) {
            map_put(&counted, fact->tid, number, true);
            list.items[number - 1].samples += map_get(samples, fact->tid, 0);
        }
    }
    return list;
}

#include "process/cpu_clocks.h"

#include <winternl.h>

#include "model/cpu_time.h"
#include "process/windows/process_snapshot.h"

enum {
    TIME_UNIT = 100, /* of Windows, in nanoseconds */
};

struct cpu_clocks {
    struct process_snapshot snapshot;
    struct map processes; /* by pid: its SYSTEM_PROCESS_INFORMATION in the snapshot */
};

struct cpu_clocks *cpu_clocks_create(void)
{
    return heap_allocate(1, sizeof(struct cpu_clocks));
}

void cpu_clocks_destroy(struct cpu_clocks *clocks)
{
    if (!clocks)
        return;
    process_snapshot_deinit(&clocks->snapshot);
    map_deinit(&clocks->processes);
    free(clocks);
}

uint64_t cpu_clocks_resolution(void)
{
    return WINDOWS_CLOCK_TICK;
}

bool cpu_clocks_may_include_stolen(struct cpu_clocks *clocks)
{
    (void)clocks;
    return true;
}

void cpu_clocks_list_zombies(const struct map *parents, id_list *pids)
{
    (void)parents;
    (void)pids;
}

static uint64_t total_time(LARGE_INTEGER kernel, LARGE_INTEGER user)
{
    return (uint64_t)(kernel.QuadPart + user.QuadPart) * TIME_UNIT;
}

void cpu_clocks_read_processes(struct cpu_clocks *clocks, const id_list *pids,
                               process_clocks *processes)
{
    map_deinit(&clocks->processes);
    error_free(process_snapshot_take(&clocks->snapshot)); /* it then has no entries */
    array_each (entry, &clocks->snapshot.entries) {
        if (entry->pid != IDLE_PID)
            map_put_pointer(&clocks->processes, entry->pid, 0, entry->information);
    }
    FILETIME time;
    GetSystemTimeAsFileTime(&time);
    uint64_t now = (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
    array_each (pid, pids) {
        const SYSTEM_PROCESS_INFORMATION *process = map_get_pointer(&clocks->processes, *pid, 0);
        if (!process)
            continue;
        uint64_t created = (uint64_t)process->CreateTime.QuadPart;
        array_push(processes, (struct process_clock){
                                  *pid, created, (now - MIN(now, created)) * TIME_UNIT,
                                  .cpu_time = total_time(process->KernelTime, process->UserTime)});
    }
}

void cpu_clocks_read_threads(struct cpu_clocks *clocks, uint32_t pid, thread_clocks *threads)
{
    const SYSTEM_PROCESS_INFORMATION *process = map_get_pointer(&clocks->processes, pid, 0);
    const SYSTEM_THREADS *thread = (const void *)(process + 1);
    for (ULONG index = 0; index < process->NumberOfThreads; index++, thread++)
        array_push(threads, (struct thread_clock){HandleToULong(thread->ClientId.UniqueThread),
                                                  total_time(thread->KernelTime, thread->UserTime),
                                                  thread->ContextSwitchCount});
}

#include "process/cpu_clocks.h"

#include <winternl.h>

#include "model/cpu_time.h"
#include "process/windows/process_snapshot.h"

enum {
    TIME_UNIT = 100, /* of Windows, in nanoseconds */
};

/* KTHREAD_STATE and KWAIT_REASON, as Microsoft's page on the CSwitch event numbers them. */
enum {
    STATE_READY = 1,
    STATE_WAITING = 5,
    STATE_DEFERRED_READY = 7,
    REASON_CPU_RATE_CONTROL = 24,
};

struct cpu_clocks {
    struct process_snapshot snapshot;
    struct map processes; /* by pid: its SYSTEM_PROCESS_INFORMATION in the snapshot */
    size_t ready_count;   /* of its threads */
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

bool cpu_clocks_count_run_delay(void)
{
    return false;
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

static bool is_ready(const SYSTEM_THREADS *thread)
{
    return (int)thread->State == STATE_READY || (int)thread->State == STATE_DEFERRED_READY;
}

static size_t count_ready(const SYSTEM_PROCESS_INFORMATION *process)
{
    const SYSTEM_THREADS *threads = (const void *)(process + 1);
    size_t count = 0;
    for (ULONG index = 0; index < process->NumberOfThreads; index++)
        count += is_ready(&threads[index]);
    return count;
}

/* One of the machine's ready threads would be running if we were not taking the snapshot. */
static double readiness_of(const struct cpu_clocks *clocks, const SYSTEM_THREADS *thread)
{
    if (is_ready(thread))
        return 1 - 1 / (double)clocks->ready_count;
    return (int)thread->State == STATE_WAITING &&
           (int)thread->WaitReason == REASON_CPU_RATE_CONTROL;
}

void cpu_clocks_read_processes(struct cpu_clocks *clocks, const id_list *pids,
                               process_clocks *processes)
{
    map_deinit(&clocks->processes);
    error_free(process_snapshot_take(&clocks->snapshot)); /* it then has no entries */
    clocks->ready_count = 0;
    array_each (entry, &clocks->snapshot.entries) {
        if (entry->pid == IDLE_PID)
            continue;
        map_put_pointer(&clocks->processes, entry->pid, 0, entry->information);
        clocks->ready_count += count_ready(entry->information);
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
                                                  thread->ContextSwitchCount,
                                                  .readiness = readiness_of(clocks, thread)});
}

void cpu_clocks_read_all(struct cpu_clocks *clocks, process_totals *totals)
{
    map_each (entry, &clocks->processes) {
        const SYSTEM_PROCESS_INFORMATION *process = entry->pointer;
        array_push(totals,
                   (struct process_total){(uint32_t)entry->first,
                                          total_time(process->KernelTime, process->UserTime)});
    }
}

char *cpu_clocks_identify(struct cpu_clocks *clocks, uint32_t pid, bool *is_ours)
{
    const struct process_snapshot_entry *entry = process_snapshot_find(&clocks->snapshot, pid);
    if (!entry)
        return NULL;
    *is_ours = pid == GetCurrentProcessId() || entry->parent == GetCurrentProcessId();
    return process_snapshot_name(entry);
}

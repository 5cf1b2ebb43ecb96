#include "process/cpu_usage.h"

#include "os/os.h"

/* A process that is older when it is first read has joined the target, and brings no past. */
#define MAX_DISCOVERY_DELAY (2 * SECOND)

struct known_process {
    struct process_clock clock;
    thread_clocks threads; /* by tid */
    /* Its total less its threads' times. A thread is read after the total, so this can be negative
     * for a while. */
    int64_t exited_time;
};

static int compare_threads(const void *left, const void *right)
{
    return COMPARE(((const struct thread_clock *)left)->tid,
                   ((const struct thread_clock *)right)->tid);
}

static uint64_t growth(uint64_t now, uint64_t before)
{
    return now - LESSER(now, before);
}

static thread_clocks read_threads(struct cpu_usage_meter *meter, uint32_t pid)
{
    thread_clocks threads = {0};
    cpu_clocks_read_threads(meter->clocks, pid, &threads);
    array_sort(&threads, compare_threads);
    return threads;
}

static struct known_process *add_process(struct cpu_usage_meter *meter,
                                         const struct process_clock *clock)
{
    struct known_process *process = heap_allocate(1, sizeof(*process));
    const struct cpu_usage *usage = &meter->last;
    if (clock->age >= LESSER(usage->time - meter->first_time, usage->elapsed + MAX_DISCOVERY_DELAY))
        *process = (struct known_process){*clock, read_threads(meter, clock->pid), 0};
    return process;
}

static void add_usage(struct cpu_usage_meter *meter, struct known_process *process,
                      const struct process_clock *clock)
{
    uint64_t total = growth(clock->cpu_time, process->clock.cpu_time);
    process->clock = *clock;
    process->exited_time += (int64_t)total;
    /* Most processes of a machine are idle, and their threads need no reading. */
    thread_clocks before = process->threads;
    if (total)
        process->threads = read_threads(meter, clock->pid);
    size_t next = 0;
    array_each (thread, &process->threads) {
        while (next < before.count && before.items[next].tid < thread->tid)
            next++;
        bool is_known = next < before.count && before.items[next].tid == thread->tid;
        struct thread_clock last = is_known ? before.items[next] : (struct thread_clock){0};
        struct thread_usage usage = {clock->pid, thread->tid,
                                     growth(thread->cpu_time, last.cpu_time),
                                     growth(thread->timeslices, last.timeslices)};
        process->exited_time -= (int64_t)usage.cpu_time;
        array_push(&meter->last.threads, usage);
    }
    if (total)
        array_deinit(&before);
    struct thread_usage exited = {clock->pid, CPU_USAGE_EXITED,
                                  .cpu_time = (uint64_t)GREATER(process->exited_time, 0)};
    process->exited_time -= (int64_t)exited.cpu_time;
    array_push(&meter->last.threads, exited);
}

/* Empties the table, and returns all that its processes and their children had used. */
static uint64_t forget_processes(struct map *processes)
{
    uint64_t total = 0;
    map_each (entry, processes) {
        struct known_process *process = entry->pointer;
        total += process->clock.cpu_time + process->clock.children_time;
        array_deinit(&process->threads);
        free(process);
    }
    map_deinit(processes);
    return total;
}

/* A parent's total has the whole lives of its children, of which earlier readings had a part. A
 * process may be reaped a reading after it has gone, or by a parent that is not read. */
static uint64_t new_part_of(struct cpu_usage_meter *meter, uint64_t reaped, uint64_t gone)
{
    uint64_t counted = meter->unreaped + gone;
    meter->unreaped = LESSER(gone, growth(counted, reaped));
    return growth(reaped, counted);
}

const struct cpu_usage *cpu_usage_read(struct cpu_usage_meter *meter, const id_list *pids)
{
    struct cpu_usage *usage = &meter->last;
    uint64_t now = os_monotonic_time();
    if (!meter->clocks) {
        meter->clocks = cpu_clocks_create();
        meter->first_time = usage->time = now;
    }
    usage->elapsed = now - usage->time;
    usage->time = now;
    usage->threads.count = usage->reaper = 0;

    AUTO_ARRAY process_clocks clocks = {0};
    cpu_clocks_read_processes(meter->clocks, pids, &clocks);
    struct map gone = meter->processes;
    meter->processes = (struct map){0};
    uint64_t reaped = 0;
    uint64_t most_reaped = 0;
    size_t reaper = 0;
    array_each (clock, &clocks) {
        struct known_process *process = map_get_pointer(&gone, clock->pid, clock->start);
        map_remove(&gone, clock->pid, clock->start);
        process = process ?: add_process(meter, clock);
        map_put_pointer(&meter->processes, clock->pid, clock->start, process);
        uint64_t own_reaped = growth(clock->children_time, process->clock.children_time);
        add_usage(meter, process, clock);
        reaped += own_reaped;
        reaper = own_reaped > most_reaped ? usage->threads.count - 1 : reaper;
        most_reaped = GREATER(most_reaped, own_reaped);
    }
    reaped = new_part_of(meter, reaped, forget_processes(&gone));
    if (reaped && meter->counts_children) {
        usage->threads.items[reaper].cpu_time += reaped;
        usage->reaper = usage->threads.items[reaper].pid;
    }
    return usage;
}

void cpu_usage_meter_deinit(struct cpu_usage_meter *meter)
{
    forget_processes(&meter->processes);
    array_deinit(&meter->last.threads);
    cpu_clocks_destroy(meter->clocks);
}

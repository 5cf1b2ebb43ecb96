#include "process/cpu_usage.h"

#include "os/os.h"

/* A process that is older than this when first read has joined the target late, and its earlier CPU
 * time does not count. */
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
    return now - MIN(now, before);
}

static thread_clocks read_threads(struct cpu_usage_meter *meter, uint32_t pid)
{
    thread_clocks threads = {0};
    cpu_clocks_read_threads(meter->clocks, pid, &threads);
    array_sort(&threads, compare_threads);
    return threads;
}

static bool has_joined(const struct cpu_usage_meter *meter, const struct process_clock *clock)
{
    const struct cpu_usage *usage = &meter->last;
    return clock->age >= MIN(usage->time - meter->first_time, usage->elapsed + MAX_DISCOVERY_DELAY);
}

static void add_usage(struct cpu_usage_meter *meter, struct known_process *process,
                      const struct process_clock *clock, bool is_baseline)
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
        struct thread_usage usage = {clock->pid,
                                     thread->tid,
                                     growth(thread->cpu_time, last.cpu_time),
                                     growth(thread->timeslices, last.timeslices),
                                     is_baseline,
                                     growth(thread->run_delay, last.run_delay)};
        if (total)
            usage.run_delay += (uint64_t)(thread->readiness * (double)meter->last.elapsed);
        process->exited_time -= (int64_t)usage.cpu_time;
        array_push(&meter->last.threads, usage);
    }
    if (total)
        array_deinit(&before);
    struct thread_usage exited = {clock->pid, CPU_USAGE_EXITED,
                                  .cpu_time = (uint64_t)MAX(process->exited_time, 0)};
    process->exited_time -= (int64_t)exited.cpu_time;
    array_push(&meter->last.threads, exited);
}

/* Empties the table, and returns all that its processes and their children had used. */
static uint64_t clear_processes(struct map *processes)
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

/* A zombie is read until it is reaped, when its whole life enters its parent's total. */
static process_clocks read_processes(struct cpu_usage_meter *meter, const id_list *pids)
{
    CLEANUP(map_deinit) struct map wanted = {0};
    array_each (pid, pids)
        map_put(&wanted, *pid, 0, true);
    AUTO_ARRAY id_list all = {0};
    map_each (entry, &wanted)
        array_push(&all, (uint32_t)entry->first);
    map_each (entry, &meter->processes) {
        if (!map_get(&wanted, entry->first, 0))
            array_push(&all, (uint32_t)entry->first);
    }
    if (!meter->last.elapsed)
        cpu_clocks_list_zombies(&wanted, &all);
    process_clocks clocks = {0};
    cpu_clocks_read_processes(meter->clocks, &all, &clocks);
    size_t count = 0;
    array_each (clock, &clocks) {
        if (clock->is_zombie || map_get(&wanted, clock->pid, 0))
            clocks.items[count++] = *clock;
    }
    clocks.count = count;
    return clocks;
}

/* What the target's cgroup has used since the last call. False if that is not known. */
static bool read_group(struct cpu_usage_meter *meter, uint64_t *used)
{
    uint64_t before = meter->group_time;
    meter->group_time = 0;
    bool is_known = target_read_cpu_time(meter->target, &meter->group_time);
    /* A service that restarts gets a new cgroup, which counts from 0. */
    *used = meter->group_time - (meter->group_time >= before ? before : 0);
    return is_known;
}

/* Totals are read one after another, so `added` can be negative for one reading. A deficit that
 * lasts longer comes from a process that was reaped outside the target, and is dropped. */
static void assign_reaped(struct cpu_usage_meter *meter, int64_t added, size_t reaper)
{
    struct cpu_usage *usage = &meter->last;
    meter->unassigned = MAX(meter->unassigned + added, MIN(added, 0));
    if (meter->unassigned <= 0 || !usage->threads.count)
        return;
    usage->reaped = (uint64_t)meter->unassigned;
    usage->reaper = usage->threads.items[reaper].pid;
    usage->threads.items[reaper].cpu_time += usage->reaped;
    meter->unassigned = 0;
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
    usage->threads.count = usage->reaped = usage->reaper = 0;

    uint64_t of_group;
    bool knows_group = read_group(meter, &of_group);
    AUTO_ARRAY process_clocks clocks = read_processes(meter, pids);
    struct map gone = meter->processes;
    meter->processes = (struct map){0};
    uint64_t of_processes = 0;
    uint64_t of_children = 0;
    uint64_t max_of_children = 0;
    size_t reaper = 0;
    array_each (clock, &clocks) {
        struct known_process *process = map_get_pointer(&gone, clock->pid, 0);
        /* Another process may have reused the pid. If it is a member, the next reading lists it as
         * new. */
        if (process && process->clock.start != clock->start)
            continue;
        map_remove(&gone, clock->pid, 0);
        bool is_baseline = !process && has_joined(meter, clock);
        process = process ?: heap_allocate(1, sizeof(*process));
        if (is_baseline)
            *process = (struct known_process){*clock, read_threads(meter, clock->pid), 0};
        map_put_pointer(&meter->processes, clock->pid, 0, process);
        uint64_t own_children = growth(clock->children_time, process->clock.children_time);
        of_processes += growth(clock->cpu_time, process->clock.cpu_time);
        of_children += own_children;
        add_usage(meter, process, clock, is_baseline);
        if (meter->processes.count == 1 || own_children > max_of_children)
            reaper = usage->threads.count - 1;
        max_of_children = MAX(max_of_children, own_children);
    }
    /* A reaped child's whole time enters its parent's total. This much of it was already
     * counted. */
    uint64_t of_gone = clear_processes(&gone);
    /* A child that has left a cgroup is no longer the target's, but its parent still counts it. */
    if (knows_group && usage->elapsed)
        assign_reaped(meter, (int64_t)(of_group - of_processes), reaper);
    else if (meter->target->request->with_children && !target_is_group(meter->target))
        assign_reaped(meter, (int64_t)(of_children - of_gone), reaper);
    return usage;
}

void cpu_usage_meter_deinit(struct cpu_usage_meter *meter)
{
    clear_processes(&meter->processes);
    array_deinit(&meter->last.threads);
    cpu_clocks_destroy(meter->clocks);
}

#include "process/cpu_clocks.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/proc.h"
#include "process/linux/schedstat.h"

struct cpu_clocks {
    uint64_t tick; /* the unit of /proc's times, in nanoseconds */
    bool knows_kernel;
    bool subtracts_stolen;
};

struct cpu_clocks *cpu_clocks_create(void)
{
    struct cpu_clocks *clocks = heap_allocate(1, sizeof(*clocks));
    clocks->tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    return clocks;
}

void cpu_clocks_destroy(struct cpu_clocks *clocks)
{
    free(clocks);
}

bool cpu_clocks_count_run_delay(void)
{
    return true;
}

uint64_t cpu_clocks_resolution(void)
{
    return 0;
}

/* The run queue has this field with CONFIG_PARAVIRT_TIME_ACCOUNTING; see kernel/sched/sched.h. The
 * kernel's types take megabytes, so they are searched a piece at a time. */
static bool scheduler_subtracts_stolen(void)
{
    static const char field[] = "prev_steal_time_rq";
    char piece[4096 + sizeof(field)];
    AUTO_CLOSE int fd = open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC);
    ssize_t size;
    for (off_t at = 0; (size = pread(fd, piece, sizeof(piece), at)) > (ssize_t)sizeof(field);
         at += size - (ssize_t)sizeof(field)) {
        if (memmem(piece, (size_t)size, field, sizeof(field)))
            return true;
    }
    return false;
}

bool cpu_clocks_may_include_stolen(struct cpu_clocks *clocks)
{
    if (!clocks->knows_kernel)
        clocks->subtracts_stolen = scheduler_subtracts_stolen();
    clocks->knows_kernel = true;
    return !clocks->subtracts_stolen;
}

static bool read_clock(clockid_t clock, uint64_t *time)
{
    struct timespec value;
    if (clock_gettime(clock, &value) != 0)
        return false;
    *time = (uint64_t)value.tv_sec * SECOND + (uint64_t)value.tv_nsec;
    return true;
}

static bool read_process_clock(uint32_t pid, uint64_t *time)
{
    clockid_t clock;
    return clock_getcpuclockid((pid_t)pid, &clock) == 0 && read_clock(clock, time);
}

void cpu_clocks_list_zombies(const struct map *parents, id_list *pids)
{
    AUTO_ARRAY id_list all = {0};
    proc_list_processes(&all);
    array_each (pid, &all) {
        struct proc_status status;
        if (!map_get(parents, *pid, 0) && proc_read_status(*pid, &status) &&
            !proc_is_running(&status) && map_get(parents, status.parent, 0))
            array_push(pids, *pid);
    }
}

void cpu_clocks_read_processes(struct cpu_clocks *clocks, const id_list *pids,
                               process_clocks *processes)
{
    uint64_t uptime = 0;
    read_clock(CLOCK_BOOTTIME, &uptime);
    AUTO_ARRAY process_clocks found = {0};
    array_each (pid, pids) {
        struct proc_status status;
        if (!proc_read_status(*pid, &status))
            continue;
        uint64_t start = status.start_time * clocks->tick;
        array_push(&found,
                   (struct process_clock){*pid, start, uptime - MIN(uptime, start),
                                          .children_time = status.children_ticks * clocks->tick,
                                          !proc_is_running(&status)});
    }
    /* A second pass, so that a child is gone if it was reaped before its parent was read. */
    array_each (process, &found) {
        if (read_process_clock(process->pid, &process->cpu_time))
            array_push(processes, *process);
    }
}

void cpu_clocks_read_threads(struct cpu_clocks *clocks, uint32_t pid, thread_clocks *threads)
{
    (void)clocks;
    AUTO_ARRAY id_list tids = {0};
    proc_list_threads(pid, &tids);
    array_each (tid, &tids) {
        struct schedstat stat;
        if (schedstat_read(*tid, &stat))
            array_push(threads, (struct thread_clock){*tid, stat.runtime, stat.timeslices,
                                                      .run_delay = stat.run_delay});
    }
}

void cpu_clocks_read_all(struct cpu_clocks *clocks, process_totals *totals)
{
    (void)clocks;
    AUTO_ARRAY id_list pids = {0};
    proc_list_processes(&pids);
    array_each (pid, &pids) {
        struct process_total total = {.pid = *pid};
        if (read_process_clock(*pid, &total.cpu_time))
            array_push(totals, total);
    }
}

char *cpu_clocks_identify(struct cpu_clocks *clocks, uint32_t pid, bool *is_ours)
{
    (void)clocks;
    struct proc_status status;
    if (!proc_read_status(pid, &status))
        return NULL;
    *is_ours = pid == (uint32_t)getpid() || status.parent == (uint32_t)getpid();
    return heap_string(task_name_of(status.name).text);
}

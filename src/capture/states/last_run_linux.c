#include "capture/states/last_run_linux.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

#include "base/heap.h"
#include "os/os.h"
#include "process/linux/proc.h"

#define ANSWER_TIMEOUT (30 * MILLISECOND)

enum {
    MAX_UNANSWERED = 3,
    READER_STACK_SIZE = 256 << 10,
};

/* A CPU's clock can be read only on that CPU, where a real-time thread may keep the reader waiting.
 * So the reader is a thread of its own, and the last user frees this. */
struct cpu_clock {
    atomic_int users;
    sem_t answered;
    atomic_bool is_known;
    uint64_t reading;
    uint64_t time; /* on our clock, and no earlier than the reading */
};

/* The formats are those of proc_sched_show_task in kernel/sched/debug.c. A thread that was moved to
 * this CPU after it ran has its first time from another clock, and its second from this one. */
static uint64_t read_scheduler_time(uint32_t tid)
{
    char text[4096];
    /* The name comes first, and is too short to hold the key. */
    const char *start = proc_read_start(tid, "sched", text, sizeof(text))
                            ? strstr(text, "\nse.exec_start    ")
                            : NULL;
    char *next = start ? strchr(start, ':') : NULL;
    if (!next)
        return 0;
    uint64_t time = strtoull(next + 1, &next, 10) * MILLISECOND;
    time += *next == '.' ? strtoull(next + 1, &next, 10) : 0;
    const char *update = strstr(next, "\nse.avg.last_update_time");
    update = update ? strchr(update, ':') : NULL;
    return time && update ? MAX(time, strtoull(update + 1, NULL, 10)) : time;
}

static void release(struct cpu_clock *clock)
{
    if (--clock->users)
        return;
    sem_destroy(&clock->answered);
    free(clock);
}

static void *read_clock(void *argument)
{
    struct cpu_clock *clock = argument;
    os_thread_cpu_time(); /* has the scheduler bring this thread's times up to date */
    clock->reading = read_scheduler_time(os_thread_id());
    clock->time = os_monotonic_time();
    clock->is_known = clock->reading;
    sem_post(&clock->answered);
    release(clock);
    return NULL;
}

/* A CPU that we may not use, such as an isolated one, is left alone. */
static bool start_reader(struct cpu_clock *clock, int cpu)
{
    cpu_set_t cpus[OS_MAX_CPUS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof(cpus), cpus) != 0 || !CPU_ISSET_S(cpu, sizeof(cpus), cpus))
        return false;
    CPU_ZERO_S(sizeof(cpus), cpus);
    CPU_SET_S(cpu, sizeof(cpus), cpus);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, READER_STACK_SIZE);
    pthread_t thread;
    bool has_started = pthread_attr_setaffinity_np(&attributes, sizeof(cpus), cpus) == 0 &&
                       pthread_create(&thread, &attributes, read_clock, clock) == 0;
    pthread_attr_destroy(&attributes);
    return has_started;
}

static const struct cpu_clock *clock_of(struct last_run_clocks *clocks, int cpu)
{
    struct cpu_clock *clock = map_get_pointer(&clocks->by_cpu, (uint64_t)cpu, 0);
    if (clock)
        return clock;
    clock = heap_allocate(1, sizeof(*clock));
    sem_init(&clock->answered, 0, 0);
    clock->users = 2;
    map_put_pointer(&clocks->by_cpu, (uint64_t)cpu, 0, clock);
    uint64_t end = os_monotonic_time() + ANSWER_TIMEOUT;
    struct timespec deadline = {(time_t)(end / SECOND), (long)(end % SECOND)};
    if (!start_reader(clock, cpu))
        clock->users = 1;
    else if (clocks->unanswered < MAX_UNANSWERED)
        clocks->unanswered += sem_clockwait(&clock->answered, CLOCK_MONOTONIC, &deadline) != 0;
    return clock;
}

uint64_t last_run_time(struct last_run_clocks *clocks, uint32_t tid)
{
    uint64_t ran_at = read_scheduler_time(tid);
    struct proc_status status;
    const struct cpu_clock *clock =
        ran_at && proc_read_status(tid, &status) ? clock_of(clocks, (int)status.processor) : NULL;
    if (!clock || !clock->is_known || ran_at >= clock->reading)
        return UINT64_MAX;
    return clock->time - MIN(clock->reading - ran_at, clock->time);
}

void last_run_clocks_deinit(struct last_run_clocks *clocks)
{
    map_each (entry, &clocks->by_cpu)
        release(entry->pointer);
    map_deinit(&clocks->by_cpu);
}

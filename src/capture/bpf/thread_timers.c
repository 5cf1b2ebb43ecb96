#include "capture/bpf/thread_timers.h"

#include <bpf/bpf.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "capture/bpf/records.h"
#include "capture/perf/perf_event.h"
#include "os/linux/descriptor.h"
#include "os/memory.h"

/* A timer's first tick comes after a whole period, which could be more than its thread ever runs.
 * So the timer is this fast, and the program keeps as many of its ticks as the rate asks for. */
#define TICK_PERIOD (200 * MICROSECOND)
/* Past this period, only timeouts of over ten seconds have enough slack to hide a thread. */
#define MAX_SAMPLING_PERIOD (20 * MILLISECOND)
/* A thread that wakes more often has timeouts with little slack. */
#define MIN_TIME_BETWEEN_WAKEUPS (100 * MILLISECOND)

enum {
    MIN_PERIODS_BETWEEN_WAKEUPS = 100, /* and slack matters only beside the period */
    MAX_BUSY_PERCENT = 10,
    MAX_SWITCHES = 64, /* in the life of one timer */
    RESERVED_DESCRIPTORS = 256,
    TIMER_SIZE = 8192, /* in the kernel, generously */
};

struct thread_timer {
    uint32_t tid;
    int switch_counter; /* the group's leader */
    int clock;
    uint64_t timeslices; /* since it was opened */
};

static void close_timer(struct thread_timers *self, struct thread_timer *timer)
{
    descriptor_close_pointer(&timer->clock);
    bpf_map_delete_elem(bpf_map__fd(self->sampler->maps.thread_timers), &timer->tid);
    descriptor_close_pointer(&timer->switch_counter);
    free(timer);
}

static int open_member(struct perf_event_attr *attributes, uint32_t tid, int leader,
                       const struct bpf_program *program)
{
    int fd = perf_event_open_in_group(attributes, (int)tid, -1, leader);
    if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) == 0)
        return fd;
    close(fd);
    return -1;
}

/* NULL if that fails, as for a thread that has gone. The CPUs' timers then go on sampling it. */
static struct thread_timer *open_timer(struct thread_timers *self, uint32_t tid, uint64_t period)
{
    struct perf_event_attr attributes = perf_event_blank();
    attributes.config = PERF_COUNT_SW_CONTEXT_SWITCHES;
    attributes.sample_period = MAX_SWITCHES;
    attributes.exclude_kernel = 0;
    struct thread_timer *timer = heap_allocate(1, sizeof(*timer));
    *timer = (struct thread_timer){
        tid, open_member(&attributes, tid, -1, self->sampler->progs.on_too_many_switches),
        .clock = -1};

    uint64_t tick = timer_periods_next(&self->periods, MIN(period, TICK_PERIOD));
    perf_event_add_timer(&attributes, tick);
    attributes.disabled = 0;
    if (timer->switch_counter >= 0)
        timer->clock =
            open_member(&attributes, tid, timer->switch_counter, self->sampler->progs.on_tick);

    /* A random start gives every tick the same chance. */
    struct thread_timer_state state = {period, map_mix(self->periods.position) % period, tick / 2};
    /* Never give a clock this limit itself: some 6.17 kernels hang when a clock reaches it. */
    if (timer->clock >= 0 &&
        !bpf_map_update_elem(bpf_map__fd(self->sampler->maps.thread_timers), &tid, &state,
                             BPF_ANY) &&
        !ioctl(timer->switch_counter, PERF_EVENT_IOC_REFRESH, 1))
        return timer;
    close_timer(self, timer);
    return NULL;
}

static bool mostly_sleeps(const struct thread_usage *thread, uint64_t elapsed, uint64_t period)
{
    uint64_t between = MAX(MIN_PERIODS_BETWEEN_WAKEUPS * period, MIN_TIME_BETWEEN_WAKEUPS);
    return thread->tid != CPU_USAGE_EXITED && thread->timeslices <= elapsed / between + 1 &&
           thread->cpu_time <= elapsed / 100 * MAX_BUSY_PERCENT;
}

void thread_timers_init(struct thread_timers *self, struct sampler_bpf *sampler)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    size_t by_files = (files.rlim_cur - MIN(files.rlim_cur, RESERVED_DESCRIPTORS)) / 8;
    size_t by_memory = memory_fit_buffer((uint64_t)MAX_THREAD_TIMERS * TIMER_SIZE) / TIMER_SIZE;
    *self = (struct thread_timers){sampler, MIN(by_files, by_memory),
                                   .periods = timer_periods_start(0)};
}

void thread_timers_adapt(struct thread_timers *self, const struct cpu_usage *usage, uint64_t period)
{
    if (period > MAX_SAMPLING_PERIOD)
        return;
    struct map kept = {0};
    array_each (thread, &usage->threads) {
        struct thread_timer *timer = map_get_pointer(&self->timers, thread->tid, 0);
        if (!timer)
            continue;
        timer->timeslices += thread->timeslices;
        if (mostly_sleeps(thread, usage->elapsed, period) && timer->timeslices < MAX_SWITCHES / 2) {
            map_remove(&self->timers, thread->tid, 0);
            map_put_pointer(&kept, thread->tid, 0, timer);
        }
    }
    thread_timers_close(self);
    self->timers = kept;

    array_each (thread, &usage->threads) {
        /* Half of them are kept for threads that have been seen to wake. */
        bool has_room = self->timers.count < self->max_count / (thread->timeslices ? 1 : 2);
        if (!has_room || !mostly_sleeps(thread, usage->elapsed, period) ||
            map_get_pointer(&self->timers, thread->tid, 0))
            continue;
        struct thread_timer *timer = open_timer(self, thread->tid, period);
        if (timer)
            map_put_pointer(&self->timers, thread->tid, 0, timer);
    }
}

void thread_timers_close(struct thread_timers *self)
{
    map_each (entry, &self->timers)
        close_timer(self, entry->pointer);
    map_deinit(&self->timers);
}

void thread_timers_close_one(struct thread_timers *self, uint32_t tid)
{
    struct thread_timer *timer = map_get_pointer(&self->timers, tid, 0);
    map_remove(&self->timers, tid, 0);
    if (timer)
        close_timer(self, timer);
}

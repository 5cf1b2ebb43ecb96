#include "capture/perf/perf_source.h"

#include <errno.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/map.h"
#include "base/time_sampling.h"
#include "capture/perf/perf_rings.h"
#include "capture/perf/perf_sample.h"
#include "capture/perf/perf_waits.h"
#include "capture/perf/tick_cost.h"
#include "capture/perf/timer_set.h"
#include "os/os.h"
#include "process/linux/proc.h"
#include "process/linux/sandbox.h"

/* A hundred times what it takes to open a timer. */
#define REOPENING_INTERVAL_PER_TIMER (2 * MILLISECOND)

enum {
    MAX_RING_SIZE = 8 << 20,
    TOTAL_RING_SIZE = 64 << 20,
    LISTING_PASSES = 3,
    EVERY_THREAD = -1,
};

struct perf_source {
    struct event_source source;
    struct perf_record_sink record_sink;
    const struct source_options *options;
    struct event_sink *sink; /* during a poll */
    struct perf_rings rings;
    uint32_t own_pid;
    bool sees_kernel;
    bool sees_interrupts;     /* the idle task's samples are wanted, and not another namespace's */
    struct perf_waits *waits; /* NULL in other analyses */
    bool samples_switches;
    bool is_running;
    bool was_throttled;

    /* The size of the copy is fixed when a timer is opened, and so is an inherited timer's period.
     * To change them we open a second set of timers, and close the first once every process is sure
     * to have the second. */
    size_t stack_size;
    uint64_t wanted_period;
    uint64_t started_at;
    uint64_t reopened_at;
    uint64_t tick_count;
    uint64_t tick_cost; /* 0 until it is needed */
    struct timer_set timers;
    struct timer_set old_timers;
    bool is_resizing;
    struct map attached; /* the pids in `timers` */

    /* A thread that starts during an attach can inherit a timer and get its own as well. */
    struct map newest_timer; /* by thread and CPU */
};

static struct perf_source *self_of(struct event_source *source)
{
    return CONTAINER_OF(source, struct perf_source, source);
}

static struct perf_event_attr timer_attributes(const struct perf_source *self)
{
    struct perf_event_attr attributes = perf_event_blank();
    perf_event_add_timer(&attributes, self->timers.period);
    if (!self->source.sees_all_history)
        perf_event_add_history(&attributes);
    perf_sample_request(&attributes, self->stack_size);
    attributes.inherit = !self->source.sees_all_history;
    attributes.context_switch = self->waits != NULL;
    attributes.exclude_kernel = !self->sees_kernel;
    attributes.exclude_callchain_kernel = !self->sees_kernel;
    return attributes;
}

static struct error *add_event(struct perf_source *self, uint32_t tid,
                               struct perf_event_attr attributes)
{
    attributes.disabled = !self->is_running;
    bool is_timer = attributes.config == PERF_COUNT_SW_CPU_CLOCK;
    array_each (ring, &self->rings.rings) {
        if (is_timer)
            attributes.sample_period = timer_set_draw(&self->timers);
        int fd = perf_event_open(&attributes, (int)tid, ring->cpu);
        if (fd == -ESRCH)
            return NULL;
        if (fd == -ENODEV) /* the CPU is offline */
            continue;
        if (fd < 0)
            return perf_event_explain(-fd);
        int code = ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) == 0 ? 0 : errno;
        if (is_timer)
            map_put(&self->newest_timer, tid, (uint64_t)ring->cpu,
                    timer_set_add(&self->timers, fd, attributes.sample_period));
        else
            descriptor_set_add(&self->timers.descriptors, fd);
        if (code)
            return error_system(code, "joining a timer to its ring buffer");
    }
    return NULL;
}

static struct error *add_thread(struct perf_source *self, uint32_t tid)
{
    TRY(add_event(self, tid, timer_attributes(self)));
    if (!self->samples_switches)
        return NULL;
    struct perf_event_attr attributes = perf_event_blank();
    perf_waits_request_switch_samples(&attributes);
    attributes.inherit = 1;
    return add_event(self, tid, attributes);
}

static struct error *add_process(struct event_source *source, uint32_t pid)
{
    struct perf_source *self = self_of(source);
    if (target_is_system(self->options->target))
        return NULL;
    CLEANUP(map_deinit) struct map seen = {0};
    /* A thread that has no timer yet may start another while we work. */
    for (size_t pass = 0, before = SIZE_MAX; pass < LISTING_PASSES && seen.count != before;
         pass++) {
        before = seen.count;
        AUTO_ARRAY id_list tids = {0};
        proc_list_threads(pid, &tids);
        array_each (tid, &tids) {
            if (!map_get(&seen, *tid, 0))
                TRY(add_thread(self, *tid));
            map_put(&seen, *tid, 0, true);
        }
    }
    map_put(&self->attached, pid, 0, true);
    if (self->waits && self->is_running)
        perf_waits_add_process(self->waits, pid, os_monotonic_time());
    return NULL;
}

/* Its timers stay open, since its children may have inherited them. */
static void remove_process(struct event_source *source, uint32_t pid)
{
    map_remove(&self_of(source)->attached, pid, 0);
}

static struct error *start(struct event_source *source)
{
    struct perf_source *self = self_of(source);
    if (target_is_system(self->options->target))
        TRY(add_thread(self, (uint32_t)EVERY_THREAD));
    if (prctl(PR_TASK_PERF_EVENTS_ENABLE, 0, 0, 0, 0) != 0)
        return error_system(errno, "starting the timers");
    self->is_running = true;
    uint64_t now = self->started_at = self->reopened_at = os_monotonic_time();
    map_each (entry, &self->attached) {
        if (self->waits)
            perf_waits_add_process(self->waits, (uint32_t)entry->first, now);
    }
    return NULL;
}

/* A CPU's timer also ticks for us, for other PID namespaces, and for a thread that has given up its
 * id. */
static bool is_of_system(const struct perf_source *self, struct event *event)
{
    event->cpu.may_be_idle = !event->pid;
    return event->pid
               ? event->pid != self->own_pid && event->pid != UINT32_MAX && event->tid != UINT32_MAX
               : self->sees_interrupts;
}

static void on_sample(struct perf_source *self, const struct perf_record *record)
{
    struct perf_sample sample;
    if (!perf_sample_decode(record, &sample)) {
        self->source.lost_samples++;
        return;
    }
    if (self->waits)
        perf_waits_on_sample(self->waits, &sample, record->cpu, self->sink);
    if (sample.is_switch_out)
        return;
    sample.event.cpu.weight = timer_set_weigh(&self->timers, &sample)
                                     ?: timer_set_weigh(&self->old_timers, &sample) ?: sample.period;
    bool is_system = target_is_system(self->options->target);
    if (is_system && !is_of_system(self, &sample.event))
        return;
    uint32_t owner = is_system ? (uint32_t)EVERY_THREAD : sample.event.tid;
    uint64_t newest = map_get(&self->newest_timer, owner, (uint64_t)record->cpu);
    if (sample.timer < newest && record->time >= timer_set_opened_at(&self->timers, newest))
        return;
    if (sample.timer > newest)
        map_put(&self->newest_timer, owner, (uint64_t)record->cpu, sample.timer);
    self->tick_count++;
    /* If the kernel had to drop records instead, mappings would be among them. */
    uint32_t level = MIN(thinning_level((uint64_t)(record->fill * THINNING_PARTS), THINNING_PARTS),
                         (uint32_t)THINNING_MAX_LEVEL);
    if (!thinning_keeps(level, (uint32_t)time_random_offset(record->time, UINT32_MAX)))
        return;
    thinning_count_add(&self->source.thinning, level);
    sample.event.cpu.weight <<= level;
    self->sink->on_event(self->sink, &sample.event);
}

static void on_record(struct perf_record_sink *sink, const struct perf_record *record)
{
    struct perf_source *self = CONTAINER_OF(sink, struct perf_source, record_sink);
    struct event event;
    if (record->header.type == PERF_RECORD_SAMPLE) {
        on_sample(self, record);
    } else if (record->header.type == PERF_RECORD_SWITCH && self->waits) {
        perf_waits_on_switch(self->waits, record, self->sink);
    } else if (record->header.type == PERF_RECORD_THROTTLE && !self->was_throttled) {
        self->was_throttled = true;
        log_warning(self->options->log, "the kernel skipped samples because of "
                                        "kernel.perf_event_max_sample_rate; lower -F");
    } else if (record->header.type == PERF_RECORD_LOST) {
        self->source.lost_samples += perf_event_lost_count(record);
        event = (struct event){EVENT_HISTORY_LOST, .time = record->time};
        if (self->waits)
            perf_waits_on_history(self->waits, &event, record->cpu, self->sink);
    } else if (perf_event_decode_history(record, &event)) {
        if (event.kind == EVENT_EXIT) {
            array_each (ring, &self->rings.rings)
                map_remove(&self->newest_timer, event.tid, (uint64_t)ring->cpu);
        }
        if (self->waits && event.kind != EVENT_HISTORY_LOST)
            perf_waits_on_history(self->waits, &event, record->cpu, self->sink);
        self->sink->on_event(self->sink, &event);
    }
}

static void poll_with_waits(struct perf_source *self, uint64_t timeout)
{
    uint64_t deadline = os_monotonic_time() + timeout;
    for (;;) {
        perf_rings_deliver(&self->rings, os_monotonic_time(), &self->record_sink);
        uint64_t next_poll = perf_waits_poll(self->waits, self->stack_size);
        uint64_t now = os_monotonic_time();
        if (now >= deadline)
            return;
        perf_rings_wait(&self->rings, next_poll - MIN(next_poll, now));
    }
}

static void poll_events(struct event_source *source, uint64_t timeout, struct event_sink *sink)
{
    struct perf_source *self = self_of(source);
    self->sink = sink;
    if (self->waits && self->is_running) {
        poll_with_waits(self, timeout);
        return;
    }
    perf_rings_wait(&self->rings, timeout);
    if (self->is_running)
        perf_rings_deliver(&self->rings, os_monotonic_time(), &self->record_sink);
    else
        perf_rings_drain(&self->rings, &self->record_sink);
    if (self->waits)
        perf_waits_finish(self->waits, sink);
}

static void attach_missing(struct perf_source *self, const id_list *pids)
{
    array_each (pid, pids) {
        struct error *error =
            map_get(&self->attached, *pid, 0) ? NULL : add_process(&self->source, *pid);
        if (error) {
            AUTO_FREE char *cause = error_flatten(error);
            log_warning(self->options->log, "pid %u is no longer sampled: %s", *pid, cause);
            error_free(error);
        }
    }
}

static void reopen_system_timers(struct perf_source *self)
{
    struct error *error = add_thread(self, (uint32_t)EVERY_THREAD);
    if (error)
        self->source.failure = error_wrap(error, "cannot resize the copies of stacks");
    timer_set_deinit(&self->old_timers);
}

static void reopen_timers(struct perf_source *self, const id_list *pids)
{
    self->old_timers = self->timers;
    self->timers = (struct timer_set){.period = self->wanted_period};
    self->reopened_at = os_monotonic_time();
    map_deinit(&self->attached);
    if (target_is_system(self->options->target)) {
        reopen_system_timers(self);
        return;
    }
    attach_missing(self, pids);
    timer_set_retire(&self->old_timers);
    self->is_resizing = true;
}

/* Inherited timers cannot change their period, so they are replaced to keep it varying. Each
 * replacement loses the time since the threads' last ticks, so the interval between them grows. */
static bool must_replace_copies(const struct perf_source *self)
{
    uint64_t age = os_monotonic_time() - self->reopened_at;
    return self->timers.inherited_ticks >= TICKS_PER_PERIOD_CHANGE &&
           age >= 3 * (self->reopened_at - self->started_at) &&
           age >= self->timers.timers.count * REOPENING_INTERVAL_PER_TIMER;
}

static void adapt(struct event_source *source, const id_list *pids, size_t stack_size)
{
    struct perf_source *self = self_of(source);
    stack_size = MIN(stack_size, PERF_SAMPLE_MAX_STACK);
    if (self->is_resizing) {
        attach_missing(self, pids);
        timer_set_deinit(&self->old_timers);
        self->is_resizing = false;
    } else if (self->samples_switches && perf_waits_switches_often(self->waits)) {
        log_warning(self->options->log,
                    "the target switches very often, so to limit overhead, the kernel frames of "
                    "waits and the stacks of preempted threads are no longer recorded");
        self->samples_switches = false;
        reopen_timers(self, pids);
    } else if (stack_size != self->stack_size) {
        log_info(self->options->log, "now copying %zu KB of each stack", stack_size / 1024);
        self->stack_size = stack_size;
        reopen_timers(self, pids);
    } else if (self->timers.period != self->wanted_period || must_replace_copies(self) ||
               perf_rings_follow_cpus(&self->rings)) {
        reopen_timers(self, pids);
    }
}

static void set_period(struct event_source *source, uint64_t period)
{
    self_of(source)->wanted_period = period;
}

static bool is_changing_period(struct event_source *source)
{
    struct perf_source *self = self_of(source);
    return self->timers.period != self->wanted_period ||
           (self->is_resizing && self->timers.period != self->old_timers.period);
}

static uint64_t target_overhead(struct event_source *source)
{
    struct perf_source *self = self_of(source);
    self->tick_cost = self->tick_cost ?: tick_cost_measure();
    return self->tick_count * self->tick_cost;
}

static void stop(struct event_source *source)
{
    struct perf_source *self = self_of(source);
    if (self->waits)
        perf_waits_stop(self->waits);
    self->is_running = false;
    prctl(PR_TASK_PERF_EVENTS_DISABLE, 0, 0, 0, 0);
}

/* The timers also bring the mappings and forks, so they run on. */
static void flush_waits(struct event_source *source, bool is_paused, struct event_sink *sink)
{
    (void)is_paused;
    if (self_of(source)->waits)
        perf_waits_flush(self_of(source)->waits, sink);
}

static void destroy(struct event_source *source)
{
    struct perf_source *self = self_of(source);
    timer_set_deinit(&self->timers);
    timer_set_deinit(&self->old_timers);
    perf_rings_deinit(&self->rings);
    map_deinit(&self->attached);
    map_deinit(&self->newest_timer);
    perf_waits_destroy(self->waits);
    free(self);
}

/* The rings belong to dummy events, and so outlive every timer. Only CPU-wide events report other
 * processes' BPF programs. */
static struct error *open_rings(struct perf_source *self, size_t size)
{
    bool is_system = target_is_system(self->options->target);
    struct perf_event_attr attributes = perf_event_blank();
    attributes.disabled = 0;
    if (is_system)
        perf_event_add_history(&attributes);
    attributes.ksymbol = 1;
    int probe = perf_event_open(&attributes, EVERY_THREAD, sched_getcpu());
    attributes.ksymbol = self->source.sees_kernel_code = probe >= 0;
    if (probe >= 0)
        close(probe);
    else if (!is_system)
        return perf_rings_init(&self->rings, perf_event_blank(), 0, size);
    else if (geteuid() != 0 && (probe == -EACCES || probe == -EPERM))
        return error_add(error_system(-probe, "opening a perf event for a whole CPU"),
                         "it needs root: run it again with sudo");
    return perf_rings_init(&self->rings, attributes, EVERY_THREAD, size);
}

static struct error *prepare(struct perf_source *self)
{
    TRY(sandbox_check_call(SANDBOX_PERF));
    size_t size = MAX_RING_SIZE;
    while (size * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > TOTAL_RING_SIZE && size > 512 * 1024UL)
        size /= 2;
    TRY(open_rings(self, size));
    self->source.max_pending_periods = (uint32_t)self->rings.rings.count; /* one for each timer */
    struct perf_event_attr attributes = timer_attributes(self);
    int probe = perf_event_open(&attributes, 0, -1);
    if (probe >= 0) {
        close(probe);
        return NULL;
    }
    self->sees_kernel = false;
    log_warning(self->options->log, "time in the kernel is not sampled, since "
                                    "kernel.perf_event_paranoid forbids it; use sudo to see it");
    return NULL;
}

static struct error *prepare_waits(struct perf_source *self)
{
    if (target_is_system(self->options->target))
        return error_add(error_new("only the bpf engine records the waits of the whole system"),
                         "use that, or --analysis hotspots, or a smaller target");
    struct perf_event_attr attributes = perf_event_blank();
    attributes.context_switch = 1;
    int probe = perf_event_open(&attributes, 0, -1);
    if (probe < 0)
        return error_add(error_system(-probe, "asking for context switches"),
                         "waits need Linux 4.3 or later; use --analysis hotspots");
    close(probe);
    self->waits = perf_waits_create(self->options, self->sees_kernel);
    self->samples_switches = self->sees_kernel;
    return NULL;
}

struct error *perf_source_open(const struct source_options *options, struct event_source **source)
{
    struct perf_source *self = heap_allocate(1, sizeof(*self));
    *self = (struct perf_source){
        .source = {add_process, remove_process, start, poll_events, adapt, stop, destroy,
                   flush_waits, set_period, target_overhead, is_changing_period,
                   .sees_all_history = target_is_system(options->target),
                   .lacks_thread_names = true},
        .record_sink = {on_record},
        .options = options,
        .timers.period = options->period,
        .wanted_period = options->period,
        .own_pid = (uint32_t)getpid(),
        .sees_kernel = true,
        .sees_interrupts = !proc_pid_namespace(),
        .stack_size = MIN(options->max_stack, PERF_SAMPLE_MAX_STACK),
    };
    struct error *error = prepare(self);
    if (!error && options->analysis == ANALYSIS_WAITS)
        error = prepare_waits(self);
    if (error)
        destroy(&self->source);
    else
        *source = &self->source;
    return error;
}

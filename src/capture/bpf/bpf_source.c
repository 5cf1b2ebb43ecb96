#include "capture/bpf/bpf_source.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>

#include "capture/bpf/cpu_timers.h"
#include "capture/bpf/reassembly.h"
#include "capture/bpf/task_iterator.h"
#include "capture/bpf/thread_timers.h"
#include "capture/bpf/wait_tracing.h"
#include "capture/perf/perf_rings.h"
#include "capture/perf/tick_cost.h"
#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/proc.h"
#include "process/linux/target.h"

/* A target whose timeslices are shorter than the first, and more frequent than the second, would be
 * slowed by thread timers and by the timing of switches. */
#define MIN_TIMESLICE (10 * MICROSECOND)
#define MIN_TIME_BETWEEN_SWITCHES (50 * MICROSECOND)

/* About as long as the kernel takes to copy a deep stack. */
#define BUSY_RECORD_WAIT (50 * MICROSECOND)

enum {
    MAX_BUSY_RECORD_WAITS = 20,
    ITEMS_COUNTED_AS_A_WAIT = 16 << 10, /* bytes; so fewer short waits are kept of deep stacks */
    HISTORY_RING_SIZE = 512 * 1024,
};

struct bpf_source {
    struct event_source source;
    struct perf_record_sink history_sink;
    struct ring_sink ring_sink;
    const struct source_options *options;
    struct sampler_bpf *sampler;
    struct bpf_rings rings;
    struct reassembly reassembly;
    struct plan_table plans;
    struct wait_tracing waits;
    /* Mappings, forks and execs come as perf records, which no BPF hook gives on every kernel. */
    struct perf_rings history;
    struct cpu_timers cpu_timers;
    struct thread_timers thread_timers;
    bool has_stopped;
    bool switches_fast;
    bool is_over_budget;     /* --max-overhead was exceeded once, so thread timers stay off */
    uint64_t tick_cost;      /* 0 until it is needed */
    struct event_sink *sink; /* during a poll */
};

static struct bpf_source *self_of(struct event_source *source)
{
    return CONTAINER_OF(source, struct bpf_source, source);
}

static bool traces_waits(const struct bpf_source *self)
{
    return self->options->analysis == ANALYSIS_WAITS;
}

/* A service that restarts gets a new cgroup under the old name. */
static struct error *select_cgroup(struct bpf_source *self)
{
    AUTO_CLOSE int fd = open(target_cgroup(self->options->target)->folder, O_RDONLY | O_CLOEXEC);
    uint32_t key = 0;
    if (fd < 0 || bpf_map_update_elem(bpf_map__fd(self->sampler->maps.cgroup), &key, &fd, BPF_ANY))
        return error_system(errno == ENOENT ? ESRCH : errno, "selecting the cgroup");
    return NULL;
}

static struct error *add_process(struct event_source *source, uint32_t pid)
{
    struct bpf_source *self = self_of(source);
    uint8_t present = 1;
    if (self->sampler->rodata->selects_all)
        return NULL;
    if (self->sampler->rodata->selects_by_cgroup)
        TRY(select_cgroup(self));
    else if (bpf_map_update_elem(bpf_map__fd(self->sampler->maps.members), &pid, &present, BPF_ANY))
        return error_system(errno, "adding it to the BPF program's table");
    return cpu_timers_cover(&self->cpu_timers, pid);
}

static void remove_process(struct event_source *source, uint32_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(self_of(source)->sampler->maps.members), &pid);
}

static bool set_plan(struct plan_sink *sink, uint32_t pid, const struct copy_plan *plan)
{
    return plan_table_set(&CONTAINER_OF(sink, struct bpf_source, source.plans)->plans, pid, plan);
}

static void keep_failure(struct bpf_source *self, struct error *error)
{
    if (self->source.failure)
        error_free(error);
    else
        self->source.failure = error;
}

static void time_switches(struct bpf_source *self, bool on)
{
    struct bpf_link **link = &self->sampler->links.time_switches;
    if (on && !*link) {
        *link = bpf_program__attach(self->sampler->progs.time_switches);
    } else if (!on) {
        bpf_link__destroy(*link);
        *link = NULL;
    }
}

/* The timers come first, since attaching or detaching a tracepoint can take long. */
static struct error *switch_sampling(struct bpf_source *self, bool on)
{
    struct error *error = cpu_timers_switch(&self->cpu_timers, on);
    thread_timers_close(&self->thread_timers);
    time_switches(self, on && !self->switches_fast);
    return error;
}

static struct error *start(struct event_source *source)
{
    struct bpf_source *self = self_of(source);
    TRY(switch_sampling(self, true));
    return traces_waits(self) ? wait_tracing_start(&self->waits) : NULL;
}

static void stop(struct event_source *source)
{
    struct bpf_source *self = self_of(source);
    if (traces_waits(self))
        wait_tracing_stop(&self->waits);
    error_free(switch_sampling(self, false));
    self->has_stopped = true;
}

static void pause_timers(struct event_source *source, bool is_paused, struct event_sink *sink)
{
    (void)sink;
    keep_failure(self_of(source), switch_sampling(self_of(source), !is_paused));
}

static void set_period(struct event_source *source, uint64_t period)
{
    struct bpf_source *self = self_of(source);
    self->is_over_budget = true;
    thread_timers_close(&self->thread_timers);
    self->sampler->bss->nominal_period = period;
    keep_failure(self, cpu_timers_set_period(&self->cpu_timers, period));
}

/* While any thread has a timer of its own, or switches are timed, every switch of the machine costs
 * some tens of nanoseconds more. */
static void adapt_to_usage(struct event_source *source, const struct cpu_usage *usage)
{
    struct bpf_source *self = self_of(source);
    uint64_t cpu_time = 0;
    uint64_t timeslices = 0;
    array_each (thread, &usage->threads) {
        cpu_time += thread->cpu_time;
        timeslices += thread->timeslices;
    }
    /* Hysteresis, so that a target near the limit does not turn them on and off each time. */
    uint64_t margin = self->switches_fast ? MIN_TIMESLICE / 4 : 0;
    self->switches_fast = timeslices > usage->elapsed / MIN_TIME_BETWEEN_SWITCHES &&
                          cpu_time < timeslices * (MIN_TIMESLICE + margin);
    time_switches(self, !self->switches_fast);
    if (self->switches_fast || self->is_over_budget)
        thread_timers_close(&self->thread_timers);
    else
        thread_timers_adapt(&self->thread_timers, usage, self->cpu_timers.period);
}

static uint64_t target_overhead(struct event_source *source)
{
    struct bpf_source *self = self_of(source);
    self->tick_cost = self->tick_cost ?: tick_cost_measure();
    return self->sampler->bss->tick_count * self->tick_cost + self->sampler->bss->tick_time;
}

static void on_history(struct perf_record_sink *sink, const struct perf_record *record)
{
    struct bpf_source *self = CONTAINER_OF(sink, struct bpf_source, history_sink);
    struct event event;
    self->source.lost_history += perf_event_lost_count(record);
    if (perf_event_decode_history(record, &event))
        self->sink->on_event(self->sink, &event);
}

static void on_sample(struct bpf_source *self, const struct ring_delivery *delivery)
{
    const struct record_sample *sample = (const void *)delivery->prefix;
    struct event *event = reassemble(&self->reassembly, sample, delivery->rest);
    if (sample->purpose >= PURPOSE_RESUMED)
        self->waits.join.count += event->stack.copied.left / ITEMS_COUNTED_AS_A_WAIT;
    if (sample->purpose == PURPOSE_RESUMED || sample->purpose == PURPOSE_AHEAD) {
        wait_join_add_stack(&self->waits.join, event, sample->purpose, self->sink);
        return;
    }
    if (sample->purpose == PURPOSE_TICK || sample->purpose == PURPOSE_INTERRUPT)
        thinning_count_add(&self->source.thinning, sample->thinning);
    event->stack.loan = delivery->loan;
    self->sink->on_event(self->sink, event);
}

static void on_record(struct ring_sink *sink, const struct ring_delivery *delivery)
{
    struct bpf_source *self = CONTAINER_OF(sink, struct bpf_source, ring_sink);
    const struct record_prefix *prefix = delivery->prefix;
    const struct record_long_run *run = (const void *)prefix;
    const struct record_wait *wait = (const void *)prefix;
    if (prefix->kind == RECORD_LONG_RUN && delivery->size >= sizeof(*run)) {
        thread_timers_close_one(&self->thread_timers, run->tid);
        return;
    }
    perf_rings_deliver(&self->history, prefix->time + self->history.clock_offset,
                       &self->history_sink);
    if (prefix->kind == RECORD_WAIT && delivery->size >= sizeof(*wait))
        wait_join_add_wait(&self->waits.join, wait, false, self->sink);
    else if (prefix->kind == RECORD_SAMPLE && delivery->size >= sizeof(struct record_sample))
        on_sample(self, delivery);
}

/* The deadline ends a poll even if samples come faster than we unwind them. */
static bool deliver_samples(struct bpf_source *self, uint64_t deadline)
{
    for (size_t waits = 0; waits < MAX_BUSY_RECORD_WAITS; waits++) {
        if (bpf_rings_deliver(&self->rings, deadline - self->history.clock_offset,
                              &self->ring_sink))
            return true;
        os_sleep(BUSY_RECORD_WAIT);
    }
    return false;
}

static void poll_events(struct event_source *source, uint64_t timeout, struct event_sink *sink)
{
    struct bpf_source *self = self_of(source);
    bpf_rings_release(&self->rings);
    perf_rings_wait(&self->history, timeout);
    keep_failure(self, cpu_timers_vary(&self->cpu_timers));
    self->sink = sink;
    uint64_t deadline = os_monotonic_time();
    if (deliver_samples(self, deadline))
        perf_rings_deliver(&self->history, deadline, &self->history_sink);
    if (self->has_stopped)
        perf_rings_drain(&self->history, &self->history_sink);
    if (traces_waits(self))
        wait_tracing_poll(&self->waits, sink);
    source->lost_samples = self->sampler->bss->lost_samples;
}

static void adapt(struct event_source *source, const id_list *pids, size_t stack_size)
{
    struct bpf_source *self = self_of(source);
    self->sampler->bss->unknown_stack_size = stack_size;
    perf_rings_follow_cpus(&self->history);
    /* After an error, the next call tries again. */
    if (self->sampler->rodata->selects_all)
        error_free(cpu_timers_cover(&self->cpu_timers, 0));
    array_each (pid, pids)
        error_free(cpu_timers_cover(&self->cpu_timers, *pid));
    if (traces_waits(self) && !self->sampler->rodata->selects_all)
        wait_tracing_adapt(&self->waits, pids);
}

static void list_off_cpu(struct event_source *source, struct off_cpu_threads *threads)
{
    task_iterator_list_off_cpu(self_of(source)->sampler->links.list_off_cpu_threads, threads);
}

static void destroy(struct event_source *source)
{
    struct bpf_source *self = self_of(source);
    thread_timers_close(&self->thread_timers);
    cpu_timers_deinit(&self->cpu_timers);
    plan_table_deinit(&self->plans);
    sampler_bpf__destroy(self->sampler);
    bpf_rings_deinit(&self->rings);
    perf_rings_deinit(&self->history);
    reassembly_deinit(&self->reassembly);
    wait_tracing_deinit(&self->waits);
    free(self);
}

static struct error *prepare(struct bpf_source *self)
{
    TRY(loader_load(self->options, &self->rings, &self->sampler));
    struct perf_event_attr attributes = perf_event_blank();
    perf_event_add_history(&attributes);
    attributes.disabled = 0;
    attributes.ksymbol = 1;
    TRY(perf_rings_init(&self->history, attributes, -1, HISTORY_RING_SIZE));
    self->reassembly.clock_offset = self->history.clock_offset;
    self->plans.sampler = self->sampler;
    self->waits = (struct wait_tracing){
        self->sampler, self->options,
        .join = {self->history.clock_offset, self->options->max_stack, .plans = &self->plans}};
    self->cpu_timers =
        (struct cpu_timers){&self->history, bpf_program__fd(self->sampler->progs.on_tick),
                            .period = self->options->period};
    thread_timers_init(&self->thread_timers, self->sampler);
    if (self->sampler->rodata->selects_all)
        TRY(cpu_timers_cover(&self->cpu_timers, 0));
    array_each (ring, &self->rings.rings)
        TRY(perf_rings_add_wakeup_fd(&self->history, ring->fd));
    return NULL;
}

struct error *bpf_source_open(const struct source_options *options, struct event_source **source)
{
    struct bpf_source *self = heap_allocate(1, sizeof(*self));
    *self = (struct bpf_source){
        .source = {add_process, remove_process, start, poll_events, adapt, stop, destroy,
                   pause_timers, set_period, target_overhead, .adapt_to_usage = adapt_to_usage,
                   .list_off_cpu = list_off_cpu, .plans = {set_plan}, .sees_all_history = true,
                   .sees_kernel_code = true, .max_pending_periods = 1},
        .history_sink = {on_history},
        .ring_sink = {on_record},
        .options = options,
    };
    struct error *error = prepare(self);
    if (error)
        destroy(&self->source);
    else
        *source = &self->source;
    return error;
}

#include "capture/bpf/bpf_source.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "base/wording.h"
#include "capture/bpf/assembly.h"
#include "capture/bpf/wait_watch.h"
#include "capture/perf/perf_rings.h"
#include "capture/perf/tick_cost.h"
#include "os/descriptor_linux.h"
#include "os/os.h"
#include "process/proc_linux.h"
#include "process/target_linux.h"

enum {
    HISTORY_RING_SIZE = 512 * 1024,
    MAX_CPUS = 8192,
};

struct bpf_source {
    struct event_source source;
    struct perf_record_sink history_sink;
    const struct source_options *options;
    struct sampler_bpf *sampler;
    struct ring_buffer *ring;
    struct assembly assembly;
    struct wait_watch waits;
    /* Mappings, forks and execs come as perf records, which no BPF hook gives on every kernel. */
    struct perf_rings history;
    int *timers; /* for each ring of the history, a descriptor or -1 */
    size_t timer_count;
    bool is_running;
    uint64_t period;
    uint64_t earlier_period;
    uint64_t changed_at;
    uint64_t tick_cost; /* 0 until it is needed */
    /* During a poll: */
    struct event_sink *sink;
    uint64_t deadline;
};

static struct bpf_source *self_of(struct event_source *source)
{
    return CONTAINER_OF(source, struct bpf_source, source);
}

static bool watches_waits(const struct bpf_source *self)
{
    return self->options->analysis == ANALYSIS_WAITS;
}

static struct error *open_timer(struct bpf_source *self, size_t index)
{
    struct perf_event_attr attributes = perf_event_blank();
    perf_event_add_timer(&attributes, self->period);
    int fd = perf_event_open(&attributes, -1, self->history.rings.items[index].cpu);
    if (fd < 0)
        return perf_event_explain(-fd);
    self->timers[index] = fd;
    self->timer_count++;
    if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(self->sampler->progs.on_tick)) != 0 ||
        (self->is_running && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) != 0))
        return error_system(errno, "joining the BPF program to a timer");
    return NULL;
}

/* Opens a timer on each CPU where a thread of the process may run. */
static struct error *cover_cpus(struct bpf_source *self, uint32_t pid)
{
    size_t cpu_count = self->history.rings.count;
    AUTO_ARRAY id_list tids = {0};
    if (self->timer_count < cpu_count)
        proc_list_threads(pid, &tids);
    array_each (tid, &tids) {
        cpu_set_t allowed[MAX_CPUS / CPU_SETSIZE];
        if (self->timer_count == cpu_count ||
            sched_getaffinity((pid_t)*tid, sizeof(allowed), allowed) != 0)
            continue;
        for (size_t index = 0; index < cpu_count; index++) {
            size_t cpu = (size_t)self->history.rings.items[index].cpu;
            if (self->timers[index] < 0 && CPU_ISSET_S(cpu, sizeof(allowed), allowed))
                TRY(open_timer(self, index));
        }
    }
    return NULL;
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
    return cover_cpus(self, pid);
}

static void remove_process(struct event_source *source, uint32_t pid)
{
    bpf_map_delete_elem(bpf_map__fd(self_of(source)->sampler->maps.members), &pid);
}

static int switch_timers(struct bpf_source *self, bool on)
{
    int code = 0;
    self->is_running = on;
    for (size_t index = 0; index < self->history.rings.count; index++) {
        if (self->timers[index] >= 0 &&
            ioctl(self->timers[index], on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0)
            code = errno;
    }
    return code;
}

static struct error *start(struct event_source *source)
{
    struct bpf_source *self = self_of(source);
    int code = switch_timers(self, true);
    if (code)
        return error_system(code, "starting the timers");
    return watches_waits(self) ? wait_watch_start(&self->waits) : NULL;
}

static void stop(struct event_source *source)
{
    struct bpf_source *self = self_of(source);
    if (watches_waits(self))
        wait_watch_stop(&self->waits);
    switch_timers(self, false);
}

static void pause_timers(struct event_source *source, bool is_paused, struct event_sink *sink)
{
    (void)sink;
    int code = switch_timers(self_of(source), !is_paused);
    if (code && !source->failure)
        source->failure = error_system(code, "switching the timers");
}

static void set_period(struct event_source *source, uint64_t period)
{
    struct bpf_source *self = self_of(source);
    self->earlier_period = self->period;
    self->period = period;
    self->changed_at = os_monotonic_time();
    for (size_t index = 0; index < self->history.rings.count; index++) {
        if (self->timers[index] >= 0 &&
            ioctl(self->timers[index], PERF_EVENT_IOC_PERIOD, &period) && !source->failure)
            source->failure = error_system(errno, "changing the timers' period");
    }
}

static uint64_t held_time(struct event_source *source)
{
    struct bpf_source *self = self_of(source);
    self->tick_cost = self->tick_cost ?: tick_cost_measure();
    return self->sampler->bss->tick_count * self->tick_cost + self->sampler->bss->tick_time;
}

static void on_history(struct perf_record_sink *sink, const struct perf_record *record)
{
    struct bpf_source *self = CONTAINER_OF(sink, struct bpf_source, history_sink);
    struct event event;
    if (perf_event_decode_history(record, &event))
        self->sink->on_event(self->sink, &event);
}

static void on_sample(struct bpf_source *self, const struct event *sample)
{
    enum record_purpose purpose = self->assembly.purpose;
    if (purpose == PURPOSE_RESUMED || purpose == PURPOSE_AHEAD) {
        wait_join_add_stack(&self->waits.join, sample, purpose, self->sink);
        return;
    }
    struct event weighed = *sample;
    weighed.sample.weight = sample->time < self->changed_at ? self->earlier_period : self->period;
    self->sink->on_event(self->sink, &weighed);
}

static int on_record(void *context, void *record, size_t size)
{
    struct bpf_source *self = context;
    const struct record_wait *wait = record;
    bool is_wait = size >= sizeof(*wait) && wait->prefix.kind == RECORD_WAIT;
    const struct event *sample = is_wait ? NULL : assembly_add(&self->assembly, record, size);
    if (!sample && !is_wait)
        return 0;
    uint64_t time = wait->prefix.time + self->assembly.clock_offset;
    perf_rings_deliver(&self->history, time, &self->history_sink);
    if (is_wait)
        wait_join_add_wait(&self->waits.join, wait, false, self->sink);
    else
        on_sample(self, sample);
    /* If samples come faster than we unwind them, the ring is never empty. */
    return time > self->deadline ? -EAGAIN : 0;
}

static void poll_events(struct event_source *source, uint64_t timeout, struct event_sink *sink)
{
    struct bpf_source *self = self_of(source);
    perf_rings_wait(&self->history, timeout);
    self->sink = sink;
    self->deadline = os_monotonic_time();
    ring_buffer__consume(self->ring);
    perf_rings_deliver(&self->history, self->deadline, &self->history_sink);
    if (watches_waits(self))
        wait_watch_poll(&self->waits, sink);
    source->lost_samples = self->sampler->bss->lost_samples;
}

static void adapt(struct event_source *source, const id_list *pids, size_t stack_size)
{
    struct bpf_source *self = self_of(source);
    self->sampler->bss->unknown_stack_size = stack_size;
    array_each (pid, pids)
        error_free(cover_cpus(self, *pid)); /* the next call tries again */
    if (watches_waits(self) && !self->sampler->rodata->selects_all)
        wait_watch_adapt(&self->waits, pids);
}

static void destroy(struct event_source *source)
{
    struct bpf_source *self = self_of(source);
    for (size_t index = 0; self->timers && index < self->history.rings.count; index++)
        descriptor_close_pointer(&self->timers[index]);
    ring_buffer__free(self->ring);
    sampler_bpf__destroy(self->sampler);
    perf_rings_deinit(&self->history);
    assembly_deinit(&self->assembly);
    wait_watch_deinit(&self->waits);
    free(self->timers);
    free(self);
}

static struct error *prepare(struct bpf_source *self)
{
    TRY(loader_load(self->options, &self->sampler));
    struct perf_event_attr attributes = perf_event_blank();
    perf_event_add_history(&attributes);
    attributes.disabled = 0;
    attributes.ksymbol = 1;
    TRY(perf_rings_init(&self->history, attributes, -1, HISTORY_RING_SIZE));
    self->assembly.clock_offset = self->history.clock_offset;
    self->waits = (struct wait_watch){
        self->sampler, self->options,
        .join = {self->history.clock_offset, .max_stack = self->options->max_stack}};
    self->timers = heap_allocate(self->history.rings.count, sizeof(*self->timers));
    memset(self->timers, -1, self->history.rings.count * sizeof(*self->timers));
    for (size_t index = 0; self->sampler->rodata->selects_all && index < self->history.rings.count;
         index++)
        TRY(open_timer(self, index));

    int ring_fd = bpf_map__fd(self->sampler->maps.ring);
    self->ring = ring_buffer__new(ring_fd, on_record, self, NULL);
    if (!self->ring)
        return error_add(error_system(errno, "mapping the ring buffer"), "%s", wording_more_memory);
    return perf_rings_also_watch(&self->history, ring_fd);
}

struct error *bpf_source_open(const struct source_options *options, struct event_source **source)
{
    struct bpf_source *self = heap_allocate(1, sizeof(*self));
    *self = (struct bpf_source){
        .source = {add_process, remove_process, start, poll_events, adapt, stop, destroy,
                   pause_timers, set_period, held_time, .sees_all_history = true,
                   .sees_kernel_code = true},
        .history_sink = {on_history},
        .options = options,
        .period = options->period,
    };
    struct error *error = prepare(self);
    if (error)
        destroy(&self->source);
    else
        *source = &self->source;
    return error;
}

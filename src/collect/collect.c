#include <inttypes.h>

#include "capture/crash_cleanup.h"
#include "collect/cpu_reading.h"
#include "collect/ending.h"
#include "collect/engine_choice.h"
#include "os/file_limit.h"
#include "os/memory.h"
#include "os/os.h"
#include "track/live_host.h"

#define POLL_INTERVAL (50 * MILLISECOND)
#define URGENT_POLL_INTERVAL (5 * MILLISECOND)
/* At an agent's low rate, waking up would cost more than the samples do. */
#define AGENT_POLL_INTERVAL (250 * MILLISECOND)
#define AGENT_FLUSH_INTERVAL (750 * MILLISECOND)
#define FLUSH_INTERVAL (500 * MILLISECOND)
#define SYMBOLIZER_WAIT (5 * MILLISECOND)
#define MIN_RESCAN_INTERVAL (100 * MILLISECOND)
#define MAX_RESCAN_INTERVAL SECOND
/* What the leanest engine takes with its smallest buffers, and the kernel's symbols. */
#define MIN_MEMORY (6 * MEGABYTE)

enum {
    MAX_SYSTEM_WARNINGS = 10, /* each process and binary of a machine could have its own */
    MAX_LOGGED_PERIODS = 100,
    LITTLE_CPU_DIVISOR = 20,
    RESCAN_COST_RATIO = 200, /* rescans take at most this part of the time, within those bounds */
    AGENT_RESCAN_COST_RATIO = 5000,
};

static void rescan(struct collection *self)
{
    /* Without descriptors, every process would seem to have exited. */
    self->shortage = self->shortage ?: file_limit_check();
    if (self->shortage)
        return;
    uint64_t began = os_monotonic_time();
    id_list *members = &self->member_pids;
    members->count = 0;
    AUTO_ARRAY id_list living = {0};
    members_rescan(self->members, members, &living);
    tracker_rescan(self->tracker, members);
    if (self->stage)
        self->stage->rescan(self->stage, members);
    self->source->adapt(self->source, &living, sampler_stack_size(&self->sampler));
    self->status.process_count = members->count;
    if (members->count) {
        self->has_had_members = true;
        self->last_member_seen = self->status.elapsed;
    }
    /* One that is slow, as the first is, says little about the next. */
    uint64_t cost = os_monotonic_time() - began;
    uint64_t interval = MIN(cost, self->last_rescan_cost) *
                        (self->options->rotation ? AGENT_RESCAN_COST_RATIO : RESCAN_COST_RATIO);
    self->last_rescan_cost = cost;
    interval = MAX(interval, MIN_RESCAN_INTERVAL);
    self->next_rescan = self->status.elapsed + MIN(interval, MAX_RESCAN_INTERVAL);
}

static void read_clock(struct collection *self)
{
    uint64_t now = collection_sampled_until(self, os_monotonic_time());
    self->status.elapsed = now - self->output.origin;
    self->status.paused = pauses_before(&self->output.pauses, now);
}

static void notify_engine_of_pause(struct collection *self)
{
    if (self->source->pause)
        self->source->pause(self->source, self->status.is_paused, self->sink);
}

static void set_paused(struct collection *self, bool is_paused)
{
    if (self->status.is_paused == is_paused)
        return;
    cpu_reading_take(self);
    self->status.is_paused = is_paused;
    if (!is_paused)
        recording_output_resume(&self->output, os_monotonic_time());
    notify_engine_of_pause(self);
    if (is_paused)
        recording_output_pause(&self->output, os_monotonic_time());
}

static void obey_control(struct collection *self)
{
    struct collect_control *control = self->options->control;
    while (control && !self->has_stop_order) {
        enum collect_order order = control->next_order(control, &self->status);
        if (order == COLLECT_GO_ON)
            return;
        if (order == COLLECT_PAUSE || order == COLLECT_RESUME)
            set_paused(self, order == COLLECT_PAUSE);
        if (order == COLLECT_MARK)
            log_info(&self->output.log, "mark %u, %.3f s after the start", ++self->mark_count,
                     (double)self->status.elapsed / SECOND);
        self->has_stop_order = order == COLLECT_STOP;
        read_clock(self);
    }
}

/* Ctrl-Z pauses the collection first. */
static void allow_suspension(struct collection *self)
{
    if (!os_suspension_requested())
        return;
    bool was_paused = self->status.is_paused;
    set_paused(self, true);
    os_suspend();
    set_paused(self, was_paused);
    read_clock(self);
}

static void govern(struct collection *self)
{
    if (!self->governor.limit)
        return;
    struct governor_reading now = {self->status.elapsed - self->status.paused,
                                   self->sampler.cpu_time,
                                   self->source->target_overhead(self->source),
                                   self->polling_time + workers_cpu_time(self->sampler.workers)};
    /* What the old timers cost says nothing of the new period. */
    if (self->source->is_changing_period && self->source->is_changing_period(self->source)) {
        self->governor.last = now;
        self->next_rescan = 0;
        return;
    }
    uint64_t period = governor_update(&self->governor, now);
    if (!period)
        return;
    self->source->set_period(self->source, period);
    if (self->period_changes++ < MAX_LOGGED_PERIODS)
        log_format(&self->output.log, self->period_changes > 1 ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING,
                   "sampling cost %.2g%%, so --max-overhead sets the rate to %.0f Hz",
                   100 * self->governor.overhead, (double)SECOND / (double)period);
}

static void prepare_governor(struct collection *self)
{
    if (self->options->max_overhead && !self->source->set_period)
        log_warning(&self->output.log,
                    "--max-overhead has no effect on the %s engine, whose rate is fixed; lower -F",
                    self->status.engine);
    else
        self->governor = (struct governor){self->options->max_overhead, self->status.period,
                                           .period = self->status.period};
}

static struct error *open_engine(struct collection *self)
{
    struct engine_choice choice = {0};
    TRY(engine_choose(self->options, &self->source_options, &self->observer->console, &choice));
    self->source = choice.source;
    self->status.period = self->source->period ?: self->source_options.period;
    self->status.engine = choice.engine->name;
    return NULL;
}

/* For an engine that follows no copy plan. */
static const char *plan_advice(const struct collection *self)
{
    if (self->options->analysis == ANALYSIS_HARDWARE)
        return "only the other analyses can";
    return self->source->system_walks_stacks
               ? "record with --engine suspend"
               : "record with the bpf engine, which needs root, or with --engine ptrace";
}

static bool is_dump(const struct collection *self)
{
    return self->options->states == COLLECT_STATES_ONLY;
}

/* Gives the tracker's sink of plans. */
static struct plan_sink *create_states(struct collection *self)
{
    if (!self->source_options.reads_states)
        return self->source->plans.set_plan ? &self->source->plans : NULL;
    self->states = states_create(
        &(struct states_setup){&self->source_options, self->source, &self->sampler, &self->output,
                               is_dump(self), self->status.engine != state_reader_engine.name});
    return states_plan_sink(self->states);
}

/* Builds the way of an event, from the members to the recording. */
static struct error *create_pipeline(struct collection *self)
{
    struct log *log = &self->output.log;
    TRY(symbolizer_create(&self->output, &self->symbolizer));
    self->host = live_host_create(&(struct live_host_options){log, target_is_system(self->target),
                                                              self->source->sees_kernel_code});
    self->tracker = tracker_create(&(struct tracker_options){
        self->host, &self->search, self->target, self->source->delivery_delay,
        self->source->system_walks_stacks, create_states(self), self->status.engine,
        plan_advice(self), &self->sampler.runtime_sink, .is_frugal = self->options->rotation});
    sampler_init(&self->sampler, self->tracker, &self->modules, self->symbolizer,
                 self->options->limits, self->status.period);
    self->sampler.cpu_check = &self->cpu_check;
    self->sampler.states = self->states ? states_table(self->states) : NULL;
    self->members = members_create(
        &(struct members_setup){self->target, self->source, self->host, &self->sampler.sink, log});
    self->sink = members_sink(self->members);
    if (self->states || self->options->analysis == ANALYSIS_WAITS) {
        peer_marker_init(&self->peer_marker, self->sink);
        self->sink = &self->peer_marker.sink;
    }
    return NULL;
}

static struct error *create_stage(struct collection *self, const struct stage_type *type)
{
    struct stage_setup setup = {self->options, self->target,   self->status.engine,
                                self->sink,    &self->sampler, &self->search};
    TRY(type->create ? type->create(&setup, &self->member_pids, &self->stage) : NULL);
    self->sink = self->stage ? &self->stage->sink : self->sink;
    return NULL;
}

static struct error *attach(struct collection *self)
{
    const struct stage_type *type = stage_type_of(self->options->analysis);
    TRY(type->check ? type->check(self->target) : NULL);
    TRY(ending_check_room(self, MIN_MEMORY));
    self->meter = steal_throttle_meter_create(self->target);
    TRY(open_engine(self));
    os_trim_memory();
    prepare_governor(self);
    TRY(create_pipeline(self));
    TRY(members_attach(self->members));
    TRY(ending_check_room(self, 0));
    rescan(self);
    return create_stage(self, type);
}

static struct error *start(struct collection *self)
{
    TRY(attach(self));
    if (self->options->stream)
        output_file_borrow(self->output.file.output, self->options->stream, self->options->path);
    TRY(self->options->rotation
            ? rotation_start(self)
            : recording_output_begin(&self->output, self->options->path, self->options->replace,
                                     collection_header(self, 0)));
    self->status.is_paused = self->options->starts_paused;
    if (self->status.is_paused)
        recording_output_pause(&self->output, self->output.origin);
    collection_measure_steal_throttle(self);
    if (self->options->duration)
        self->source->deadline = self->output.origin + self->options->duration;
    struct error *error = members_start(self->members);
    if (error)
        return error_wrap(error, "cannot sample %s", self->target->description);
    if (self->status.is_paused)
        notify_engine_of_pause(self);
    if (self->stage)
        self->stage->start(self->stage);
    cpu_reading_take(self);
    TRY(target_release(self->target));
    log_info(&self->output.log, "attached to %s with the %s engine; processes: %zu",
             self->target->description, self->status.engine, self->status.process_count);
    if (self->target->notice)
        log_warning(&self->output.log, "%s", self->target->notice);
    self->observer->on_start(self->observer, &self->status);
    return NULL;
}

static void note_thinning(struct collection *self)
{
    struct thinning_count count = self->source->thinning;
    self->source->thinning = (struct thinning_count){0};
    self->thinning_factor = count.samples ? (double)count.ticks / (double)count.samples : 1;
    bool has_warned = self->thinning.ticks > self->thinning.samples;
    self->thinning.samples += count.samples;
    self->thinning.ticks += count.ticks;
    self->thinning.squares += count.squares;
    self->recent_noise = MAX(self->recent_noise, thinning_noise(count));
    if (count.ticks == count.samples || has_warned)
        return;
    log_warning(&self->output.log, "samples came faster than they could be read, or their stacks "
                                   "were too deep to copy so often, "
                                   "so the rate is lowered while that lasts; the shares stay true");
}

static void poll_source(struct collection *self, uint64_t timeout)
{
    uint64_t began = os_monotonic_time();
    uint64_t cpu_time = self->governor.limit ? os_thread_cpu_time() : 0;
    if (self->stage)
        timeout = MIN(timeout, self->stage->max_poll_interval);
    self->source->poll(self->source, timeout,
                       self->options->rotation ? &self->rotation.sink : self->sink);
    sampler_finish_jobs(&self->sampler);
    self->polling_time += self->governor.limit ? os_thread_cpu_time() - cpu_time : 0;
    if (self->stage)
        self->stage->poll(self->stage, began);
    self->is_urgent = sampler_poll(&self->sampler);
    worker_demand_poll(&self->worker_demand, &self->sampler);
    symbolizer_wake(self->symbolizer);
    note_thinning(self);
    self->status.sample_count = self->sampler.sample_count;
    rate_meter_add(&self->rate_meter, self->sampler.cpu_time - self->status.cpu_time,
                   collection_period(self));
    self->status.cpu_time = self->sampler.cpu_time;
    self->status.lost_samples = self->source->lost_samples;
    self->observer->order = self->source->order;
    self->losses = (struct engine_losses){self->source->lost_samples,
                                          self->losses.history + self->source->lost_history,
                                          self->source->gaps};
    self->source->lost_history = 0;
}

/* An engine may hand over what is left in several batches. */
static void drain_source(struct collection *self)
{
    uint64_t before;
    do {
        before = self->sampler.sample_count;
        poll_source(self, 0);
    } while (self->sampler.sample_count != before);
}

static struct error *flush(struct collection *self, bool last)
{
    struct recording_output *output = &self->output;
    struct run_progress progress = collection_progress(self, output->origin + self->status.elapsed);
    self->rotation.flushed = recording_output_flush(output, &output->file, &progress, last);
    return self->options->rotation ? NULL : recording_output_check(output);
}

static uint64_t poll_interval(const struct collection *self)
{
    if (self->is_urgent)
        return URGENT_POLL_INTERVAL;
    /* Generated code must be read before it is replaced. */
    return self->options->rotation && !tracker_has_runtimes(self->tracker) ? AGENT_POLL_INTERVAL
                                                                           : POLL_INTERVAL;
}

/* After a poll of the engine that began at that time. */
static void check_cpu_time(struct collection *self, uint64_t delivered_until)
{
    if (cpu_reading_is_comparable(self, delivered_until)) {
        if (self->options->rotation)
            rotation_reach(self, self->cpu_check.reading_time);
        cpu_reading_compare(self);
    }
    cpu_reading_poll(self);
}

static struct error *sample_until_ending(struct collection *self)
{
    uint64_t duration = self->options->duration ? self->options->duration : UINT64_MAX;
    uint64_t next_flush = FLUSH_INTERVAL;
    /* A runtime learns from the first samples which code it has to read. */
    self->is_urgent = tracker_has_runtimes(self->tracker);
    while (!(self->ending = ending_find(self))) {
        uint64_t began = os_monotonic_time();
        uint64_t timeout = MIN(poll_interval(self), duration - self->status.elapsed);
        uint64_t due = cpu_reading_due(self);
        poll_source(self, MIN(timeout, due - MIN(due, began)));
        check_cpu_time(self, began);
        read_clock(self);
        obey_control(self);
        allow_suspension(self);
        govern(self);
        if (self->options->rotation)
            rotation_poll(self);
        if (self->status.elapsed >= self->next_rescan)
            rescan(self);
        if (self->status.elapsed >= next_flush || recording_output_is_filling(&self->output)) {
            next_flush = self->status.elapsed +
                         (self->options->rotation ? AGENT_FLUSH_INTERVAL : FLUSH_INTERVAL);
            symbolizer_retry_pending(self->symbolizer);
            symbolizer_wait(self->symbolizer, SYMBOLIZER_WAIT);
            collection_measure_steal_throttle(self);
            TRY(flush(self, false));
            self->observer->on_progress(self->observer, &self->status);
        }
    }
    return NULL;
}

/* In a dump the engine is still running, to show where the running threads are. */
static struct error *take_states(struct collection *self)
{
    struct error *error = states_begin(self->states, &self->member_pids, self->sink);
    if (error)
        return error_wrap(error, "cannot read the threads of %s", self->target->description);
    while (states_read(self->states)) {
        if (is_dump(self))
            poll_source(self, URGENT_POLL_INTERVAL);
        else
            sampler_poll(&self->sampler);
    }
    sampler_flush(&self->sampler);
    self->state_count = states_write(self->states);
    return NULL;
}

static struct error *dump(struct collection *self)
{
    symbolizer_raise_priority(self->symbolizer);
    TRY(take_states(self));
    self->ending = ENDING_TIME_IS_UP;
    return self->state_count ? NULL : ending_explain_no_threads(self);
}

static void add_last_states(struct collection *self)
{
    bool is_alive = self->ending == ENDING_TIME_IS_UP || self->ending == ENDING_INTERRUPTED;
    if (!self->states || is_dump(self) || !is_alive || self->status.is_paused)
        return;
    /* Suspending every thread takes a reason. */
    if (state_reader_suspends &&
        self->status.cpu_time > (self->status.elapsed - self->status.paused) / LITTLE_CPU_DIVISOR)
        return;
    struct error *error = take_states(self);
    if (error)
        log_failure(&self->output.log, error);
}

/* Sampling has stopped. The samples go out first, so that an impatient Ctrl-C costs only names. */
static struct error *finish_file(struct collection *self)
{
    self->status.is_symbolizing = true;
    symbolizer_raise_priority(self->symbolizer);
    tracker_finish(self->tracker);
    symbolizer_retry_pending(self->symbolizer);
    for (uint64_t wait = POLL_INTERVAL; !symbolizer_wait(self->symbolizer, wait);
         wait = FLUSH_INTERVAL) {
        TRY(flush(self, false));
        os_stop_requests_release();
        self->observer->on_progress(self->observer, &self->status);
    }
    symbolizer_retry_pending(self->symbolizer);
    while (!symbolizer_wait(self->symbolizer, FLUSH_INTERVAL))
        continue;
    return flush(self, true);
}

/* Its buffers are most of our memory, and its hooks would go on running. */
static void close_engine(struct collection *self)
{
    if (!self->source)
        return;
    if (self->tracker)
        tracker_leave_engine(self->tracker);
    self->sampler.states = NULL;
    states_destroy(self->states);
    self->states = NULL;
    error_free(self->source->failure);
    self->source->destroy(self->source);
    self->source = NULL;
}

static struct error *run(struct collection *self)
{
    struct error *error = start(self);
    if (error) {
        recording_output_discard(&self->output);
        return error;
    }
    error = is_dump(self) ? dump(self) : sample_until_ending(self);
    cpu_reading_take(self);
    self->source->stop(self->source);
    if (self->stage)
        self->stage->stop(self->stage);
    if (error)
        return error;
    read_clock(self);
    uint64_t end = self->output.origin + self->status.elapsed;
    sampler_set_file_end(&self->sampler, MIN(end, self->sampler.reports.file_end));
    collection_measure_steal_throttle(self);
    drain_source(self);
    if (self->options->rotation)
        rotation_catch_up(self);
    sampler_set_file_end(&self->sampler, end);
    cpu_reading_end_file(self, UINT64_MAX);
    sampler_flush(&self->sampler);
    add_last_states(self);
    if (self->sampler.worker_count)
        log_info(&self->output.log, "%" PRIu64 " stacks were unwound with the help of %zu workers",
                 self->sampler.worker_count, workers_count(self->sampler.workers));
    if (self->status.is_paused)
        recording_output_resume(&self->output, self->output.origin + self->status.elapsed);
    recording_output_end_limit(&self->output);
    ending_log(self);
    struct error *shortfall = ending_explain_shortfall(self);
    close_engine(self);
    error = finish_file(self);
    if (!error)
        return shortfall;
    error_free(shortfall);
    return error;
}

struct error *collect_run(struct target *target, const struct collect_options *options,
                          struct collect_observer *observer)
{
    struct collection self = {.target = target,
                              .options = options,
                              .cpu_meter.target = target,
                              .load_meter = {.is_frugal = options->rotation,
                                             .names_always = options->analysis == ANALYSIS_WAITS &&
                                                             !cpu_clocks_count_run_delay()},
                              .observer = observer,
                              .host_name = os_host_name(),
                              .system = os_description(),
                              .memory = memory_gauge_open()};
    struct work_queue *disk = work_queue_create();
    recording_output_init(&self.output, &observer->console, disk);
    self.output.max_warnings = target_is_system(target) ? MAX_SYSTEM_WARNINGS : 0;
    self.output.max_bytes = options->max_size;
    self.modules.output = &self.output;
    self.search = options->search;
    self.search.log = &self.output.log;
    self.source_options = (struct source_options){.target = target,
                                                  .max_stack = options->limits.max_stack,
                                                  .log = &self.output.log,
                                                  .events = options->events,
                                                  .event_count = options->event_count,
                                                  .analysis = options->analysis};
    self.source_options.reads_states =
        is_dump(&self) || (options->states && !target_is_system(target));
    os_raise_limits();
    os_thread_set_high_priority(os_thread_id(), true);
    os_stop_requests_catch();
    struct crash_cleanup *cleanup = crash_cleanup_start(&self.output.log);

    struct error *error = run(&self);

    os_stop_requests_release();
    observer->was_interrupted = self.ending == ENDING_INTERRUPTED;
    close_engine(&self);
    if (self.stage)
        self.stage->destroy(self.stage);
    if (options->rotation)
        rotation_finish(&self);
    symbolizer_destroy(self.symbolizer);
    sampler_deinit(&self.sampler);
    tracker_destroy(self.tracker);
    members_destroy(self.members);
    peer_marker_deinit(&self.peer_marker);
    if (self.host)
        self.host->destroy(self.host);
    crash_cleanup_stop(cleanup);
    steal_throttle_meter_destroy(self.meter);
    cpu_check_deinit(&self.cpu_check);
    load_meter_deinit(&self.load_meter);
    cpu_usage_meter_deinit(&self.cpu_meter);
    array_deinit(&self.member_pids);
    module_table_deinit(&self.modules);
    memory_gauge_close(self.memory);
    error_free(self.shortage);
    work_queue_wait(disk);
    struct error *unwritten = recording_output_check(&self.output);
    if (unwritten) {
        error_free(error);
        error = unwritten;
    }
    recording_output_deinit(&self.output);
    work_queue_destroy(disk);
    free(self.host_name);
    free(self.system);
    return error;
}

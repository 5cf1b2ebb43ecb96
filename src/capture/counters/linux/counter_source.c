/* Runs the counters beside an engine, and merges their samples into its events in the order of
 * time. They have rings of their own, so that a burst of them costs the engine no history. */
#include <inttypes.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/counters/counters.h"
#include "capture/counters/linux/counter_set.h"
#include "capture/perf/perf_sample.h"
#include "os/os.h"
#include "process/linux/proc.h"
#include "process/linux/sandbox.h"

#define MIN_THREAD_AGE (500 * MILLISECOND)
#define PREVIEW_INTERVAL (MILLISECOND / 5)
#define MAX_UNTHINNED_FILL 0.25

enum {
    MAX_RING_SIZE = 16 << 20,
    MIN_RING_SIZE = 128 << 10,
    TOTAL_RING_SIZE = 128 << 20,
    TICKS_PER_WAIT = 8, /* we cannot see the engine's buffers fill, so we never wait for long */
    REOPENING_COST_RATIO = 100,
    MAX_EXTRA_INSTANCES = 64,
    MAX_LOGGED_PERIODS = 100,
};

enum process_state {
    PROCESS_UNKNOWN,
    PROCESS_FOLLOWED,
    PROCESS_EXITED, /* its first thread has */
};

struct counter_source {
    struct event_source source;
    struct event_sink engine_sink;
    struct event_sink flush_sink;
    struct perf_record_sink record_sink;
    struct perf_record_sink preview_sink;
    struct event_source *engine;
    struct event_sink *sink; /* during a poll */
    struct counter_context context;
    counter_set counters;
    struct map processes; /* their states, by pid */
    /* A process that was forked by a member has its counters already, which only the next poll can
     * tell. Until then it waits here. */
    id_list added_pids;
    uint64_t previewed_at;
    uint64_t next_rescan;
    size_t logged_periods;
    bool is_running;
    bool is_paused;
    bool was_throttled;
};

static struct counter_source *self_of(struct event_source *source)
{
    return CONTAINER_OF(source, struct counter_source, source);
}

static void list_threads(uint32_t pid, counter_threads *threads)
{
    AUTO_ARRAY id_list tids = {0};
    proc_list_threads(pid, &tids);
    array_each (tid, &tids)
        array_push(threads, (struct counter_thread){pid, *tid});
}

/* Without inheritance, only the threads that have lived since the last listing get counters. */
static void list_countable(const struct counter_source *self, counter_threads *threads)
{
    const struct inheritance *inheritance = &self->context.inheritance;
    AUTO_ARRAY counter_threads all = {0};
    if (self->is_paused)
        return;
    map_each (entry, &self->processes)
        list_threads((uint32_t)entry->first, &all);
    array_each (thread, &all) {
        if (!inheritance->has_ended || map_get(&inheritance->listed, thread->tid, 0))
            array_push(threads, *thread);
    }
}

static void note_listing(struct counter_source *self)
{
    struct inheritance *inheritance = &self->context.inheritance;
    AUTO_ARRAY counter_threads threads = {0};
    map_each (entry, &self->processes)
        list_threads((uint32_t)entry->first, &threads);
    map_deinit(&inheritance->listed);
    array_each (thread, &threads)
        map_put(&inheritance->listed, thread->tid, 0, true);
    inheritance->next_listing = os_monotonic_time() + MIN_THREAD_AGE;
}

static void cover_long_lived(struct counter_source *self)
{
    AUTO_ARRAY counter_threads threads = {0};
    list_countable(self, &threads);
    array_each (counter, &self->counters)
        counter_cover(counter, &threads);
    note_listing(self);
}

static void reopen(struct counter_source *self, struct counter *counter, uint64_t period)
{
    AUTO_ARRAY counter_threads threads = {0};
    list_countable(self, &threads);
    counter_reopen(counter, &threads, period);
    if (counter->is_available && self->logged_periods++ < MAX_LOGGED_PERIODS)
        log_info(self->context.options->log, "now sampling one in %" PRIu64 " %s", period,
                 counter->code.name);
}

/* Ends every instance, and starts new ones on these threads at the same periods. */
static void reopen_all(struct counter_source *self, const counter_threads *threads)
{
    array_each (counter, &self->counters)
        counter_reopen(counter, threads, counter->control.period);
}

static void cover_added(struct counter_source *self, size_t count)
{
    bool may_cover = !self->is_paused && !self->context.inheritance.has_ended;
    AUTO_ARRAY counter_threads threads = {0};
    id_list *added_pids = &self->added_pids;
    for (size_t index = 0; index < count; index++) {
        uint32_t pid = added_pids->items[index];
        if (may_cover && map_get(&self->processes, pid, 0) != PROCESS_FOLLOWED)
            list_threads(pid, &threads);
        map_put(&self->processes, pid, 0, PROCESS_FOLLOWED);
    }
    for (size_t index = count; index < added_pids->count; index++)
        added_pids->items[index - count] = added_pids->items[index];
    added_pids->count -= count;
    if (!may_cover)
        return;
    array_each (counter, &self->counters)
        counter_cover(counter, &threads);
}

static struct error *add_process(struct event_source *source, uint32_t pid)
{
    struct counter_source *self = self_of(source);
    TRY(self->engine->add_process(self->engine, pid));
    array_push(&self->added_pids, pid);
    return NULL;
}

static void remove_process(struct event_source *source, uint32_t pid)
{
    struct counter_source *self = self_of(source);
    self->engine->remove_process(self->engine, pid);
    map_remove(&self->processes, pid, 0);
    struct proc_status status;
    bool has_left = proc_read_status(pid, &status) && proc_is_running(&status);
    array_each (counter, &self->counters)
        counter->total.is_stale |= has_left;
}

static struct error *start(struct event_source *source)
{
    struct counter_source *self = self_of(source);
    TRY(self->engine->start(self->engine));
    self->is_running = true;
    cover_added(self, self->added_pids.count);
    return NULL;
}

static size_t ring_of(const struct counter_source *self, const struct perf_record *record)
{
    size_t ring = 0;
    while (self->context.rings.rings.items[ring].cpu != record->cpu)
        ring++;
    return ring;
}

/* Their events are still counted, and will be reported without a stack. */
static void charge_lost(struct counter_source *self, const struct perf_record *record)
{
    uint64_t lost = perf_event_lost_count(record);
    array_each (counter, &self->counters) {
        uint64_t period =
            period_control_add_lost(&counter->control, ring_of(self, record), record->time, lost);
        if (period && self->is_running)
            reopen(self, counter, period);
    }
}

static void charge_sample(struct counter_source *self, const struct perf_record *record)
{
    struct counter_instance *instance =
        map_get_pointer(&self->context.instances, perf_sample_counted_id(record), 0);
    if (!instance || instance->retired_at)
        return;
    uint64_t period = period_control_add_samples(&instance->counter->control, ring_of(self, record),
                                                 record->time, 1);
    if (period)
        reopen(self, instance->counter, period);
}

static void on_preview(struct perf_record_sink *sink, const struct perf_record *record)
{
    struct counter_source *self = CONTAINER_OF(sink, struct counter_source, preview_sink);
    if (record->header.type == PERF_RECORD_SAMPLE)
        charge_sample(self, record);
    else if (record->header.type == PERF_RECORD_LOST)
        charge_lost(self, record);
}

/* Periods follow the newest records. A burst would overflow its ring while the older ones are
 * unwound. */
static void preview(struct counter_source *self, uint64_t delivered)
{
    uint64_t now = os_monotonic_time();
    if (delivered < self->previewed_at && now < self->previewed_at + PREVIEW_INTERVAL)
        return;
    self->previewed_at = now;
    perf_rings_preview(&self->context.rings, &self->preview_sink);
}

static void on_sample(struct counter_source *self, const struct perf_record *record)
{
    struct perf_sample sample;
    struct counter_instance *instance =
        perf_sample_decode_counted(record, &sample)
            ? map_get_pointer(&self->context.instances, sample.timer, 0)
            : NULL;
    if (!instance || (record->fill > MAX_UNTHINNED_FILL && counter_thin(instance)))
        return;
    if (instance->counter->code.precision)
        perf_sample_keep_address(&sample);
    sample.event.kind = EVENT_COUNTER;
    sample.event.counter = counter_weigh(instance, record->time);
    self->sink->on_event(self->sink, &sample.event);
}

static void on_record(struct perf_record_sink *sink, const struct perf_record *record)
{
    struct counter_source *self = CONTAINER_OF(sink, struct counter_source, record_sink);
    preview(self, record->time);
    if (record->header.type == PERF_RECORD_SAMPLE) {
        on_sample(self, record);
    } else if (record->header.type == PERF_RECORD_THROTTLE && !self->was_throttled) {
        self->was_throttled = true;
        log_warning(self->context.options->log, "the kernel paused a counter because of "
                                                "kernel.perf_event_max_sample_rate; lower -F");
    }
}

/* Closing the old instances takes their copies away too. The next rescan then opens new ones. */
static void end_inheritance(struct counter_source *self, size_t event_count)
{
    self->context.inheritance.has_ended = true;
    reopen_all(self, &(counter_threads){0});
    note_listing(self);
    self->context.inheritance.next_listing = self->next_rescan = 0;
    log_warning(self->context.options->log,
                "the target starts so many threads or processes, each of which copies %zu "
                "counters, that from now on only those that live for a second are counted; totals "
                "of events are too low",
                event_count);
}

static void charge_start(struct counter_source *self, uint64_t time)
{
    struct counter_context *context = &self->context;
    size_t each = 0;
    size_t all = 0;
    array_each (counter, &self->counters) {
        size_t count = counter_inherited_count(counter);
        each += count;
        all += count * counter->covered.count;
    }
    if (!context->inheritance.has_ended &&
        (!inheritance_allows(&context->inheritance, each, time) || all > context->max_events))
        end_inheritance(self, each);
}

static void on_start(struct counter_source *self, const struct event *event)
{
    if (!self->is_running || !map_get(&self->processes, event->start.parent_pid, 0))
        return;
    if (event->pid != event->start.parent_pid) {
        if (!self->context.options->target->request->with_children)
            return;
        map_put(&self->processes, event->pid, 0, PROCESS_FOLLOWED);
    }
    array_each (counter, &self->counters)
        counter_on_start(counter, event);
    if (!self->is_paused)
        charge_start(self, event->time);
}

static bool follows_any(const struct counter_source *self)
{
    map_each (entry, &self->processes) {
        if (entry->value == PROCESS_FOLLOWED)
            return true;
    }
    return false;
}

static void on_thread_exit(struct counter_source *self, const struct event *event)
{
    bool ends_process = event->tid == event->pid && map_get(&self->processes, event->pid, 0);
    if (ends_process)
        map_put(&self->processes, event->pid, 0, PROCESS_EXITED);
    bool is_last = ends_process && !follows_any(self);
    array_each (counter, &self->counters) {
        if (is_last)
            counter_flush_missed(counter, (struct counter_thread){event->pid, event->tid},
                                 event->time, self->sink);
        if (ends_process)
            counter_flush_process(counter, event->pid, event->time, self->sink);
        counter_on_exit(counter, event->tid);
    }
}

/* An instance outlives its process in that one's children. Its pid may have been reused, so the
 * count goes to another member. */
static void on_flushed(struct event_sink *sink, const struct event *event)
{
    struct counter_source *self = CONTAINER_OF(sink, struct counter_source, flush_sink);
    struct event moved = *event;
    if (!map_get(&self->processes, event->pid, 0)) {
        const struct map_entry *other = map_next(&self->processes, NULL);
        if (!other)
            return;
        moved.pid = moved.tid = (uint32_t)other->first;
    }
    self->sink->on_event(self->sink, &moved);
}

static void on_engine_event(struct event_sink *sink, const struct event *event)
{
    struct counter_source *self = CONTAINER_OF(sink, struct counter_source, engine_sink);
    perf_rings_deliver(&self->context.rings, event->time, &self->record_sink);
    if (event->kind == EVENT_START)
        on_start(self, event);
    else if (event->kind == EVENT_EXIT)
        on_thread_exit(self, event);
    self->sink->on_event(self->sink, event);
}

static void deliver(struct counter_source *self)
{
    size_t added_count = self->added_pids.count;
    uint64_t now = os_monotonic_time();
    self->engine->poll(self->engine, 0, &self->engine_sink);
    perf_rings_deliver(&self->context.rings, now, &self->record_sink);
    array_each (counter, &self->counters)
        counter_close_retired(counter, now, &self->flush_sink);
    if (self->is_running && added_count)
        cover_added(self, added_count);
}

static void poll_events(struct event_source *source, uint64_t timeout, struct event_sink *sink)
{
    struct counter_source *self = self_of(source);
    self->sink = sink;
    uint64_t longest_wait = TICKS_PER_WAIT * self->context.options->period;
    uint64_t now = os_monotonic_time();
    uint64_t deadline = now + timeout;
    do {
        perf_rings_wait(&self->context.rings, MIN(deadline - now, longest_wait));
        deliver(self);
        now = os_monotonic_time();
    } while (now < deadline);
    source->lost_samples = self->engine->lost_samples;
    source->lost_history += self->engine->lost_history;
    self->engine->lost_history = 0;
    if (!source->failure) {
        source->failure = self->engine->failure;
        self->engine->failure = NULL;
    }
}

static void update_periods(struct counter_source *self, size_t stack_size)
{
    uint64_t began = os_monotonic_time();
    if (self->is_paused || began < self->next_rescan)
        return;
    /* A smaller stack copy is not worth reopening the events. It applies from their next change of
     * period. */
    bool must_grow = stack_size > self->context.stack_size;
    self->context.stack_size = stack_size;
    array_each (counter, &self->counters) {
        uint64_t period = period_control_update(&counter->control, began);
        bool has_many_dead =
            counter->instances.count > 2 * counter->own.count + MAX_EXTRA_INSTANCES;
        if (has_many_dead || (counter->is_available && (period || must_grow)))
            reopen(self, counter, period ? period : counter->control.period);
    }
    if (self->context.inheritance.has_ended && began >= self->context.inheritance.next_listing)
        cover_long_lived(self);
    self->next_rescan = began + (os_monotonic_time() - began) * REOPENING_COST_RATIO;
}

static void adapt(struct event_source *source, const id_list *pids, size_t stack_size)
{
    struct counter_source *self = self_of(source);
    self->engine->adapt(self->engine, pids, stack_size);
    if (!self->is_running)
        return;
    /* An engine may find a process by itself, as when one joins a cgroup. */
    array_each (pid, pids) {
        if (!map_get(&self->processes, *pid, 0))
            array_push(&self->added_pids, *pid);
    }
    if (perf_rings_follow_cpus(&self->context.rings)) {
        AUTO_ARRAY counter_threads threads = {0};
        list_countable(self, &threads);
        reopen_all(self, &threads);
    }
    update_periods(self, MIN(stack_size, PERF_SAMPLE_MAX_STACK));
}

static void stop(struct event_source *source)
{
    struct counter_source *self = self_of(source);
    self->is_running = false;
    reopen_all(self, &(counter_threads){0});
    self->engine->stop(self->engine);
}

/* Counts without a sample have no time, so only an instance that ends at the pause can leave it
 * out. */
static void set_paused(struct event_source *source, bool is_paused, struct event_sink *sink)
{
    struct counter_source *self = self_of(source);
    self->is_paused = is_paused;
    AUTO_ARRAY counter_threads threads = {0};
    list_countable(self, &threads);
    reopen_all(self, &threads);
    if (self->engine->pause)
        self->engine->pause(self->engine, is_paused, sink);
}

static void destroy(struct event_source *source)
{
    struct counter_source *self = self_of(source);
    if (self->engine) {
        error_free(self->engine->failure);
        self->engine->destroy(self->engine);
    }
    counter_set_deinit(&self->counters);
    perf_rings_deinit(&self->context.rings);
    counter_machine_deinit(&self->context.machine);
    map_deinit(&self->context.instances);
    map_deinit(&self->context.inheritance.listed);
    map_deinit(&self->processes);
    array_deinit(&self->added_pids);
    free(self);
}

/* Leaves the engine half of the memory that may be locked. */
static size_t ring_size(void)
{
    size_t all = TOTAL_RING_SIZE;
    struct rlimit limit;
    if (geteuid() != 0 && getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        all = MIN(all, limit.rlim_cur / 2);
    size_t size = MAX_RING_SIZE;
    while (size > MIN_RING_SIZE && size * (size_t)sysconf(_SC_NPROCESSORS_ONLN) > all)
        size /= 2;
    return size;
}

static void set_period(struct event_source *source, uint64_t period)
{
    struct event_source *engine = self_of(source)->engine;
    engine->set_period(engine, period);
}

static bool is_changing_period(struct event_source *source)
{
    struct event_source *engine = self_of(source)->engine;
    return engine->is_changing_period && engine->is_changing_period(engine);
}

static void adapt_to_usage(struct event_source *source, const struct cpu_usage *usage)
{
    struct event_source *engine = self_of(source)->engine;
    if (engine->adapt_to_usage)
        engine->adapt_to_usage(engine, usage);
}

static uint64_t target_overhead(struct event_source *source)
{
    struct event_source *engine = self_of(source)->engine;
    return engine->target_overhead(engine);
}

struct error *counters_open(const struct engine *engine, const struct source_options *options,
                            struct event_source **source)
{
    TRY(sandbox_check_call(SANDBOX_PERF));
    struct counter_source *self = heap_allocate(1, sizeof(*self));
    *self = (struct counter_source){
        .source = {add_process, remove_process, start, poll_events, adapt, stop, destroy,
                   set_paused, set_period, target_overhead, is_changing_period,
                   .adapt_to_usage = adapt_to_usage},
        .engine_sink = {on_engine_event},
        .flush_sink = {on_flushed},
        .record_sink = {on_record},
        .preview_sink = {on_preview},
        .context = {options, .max_events = inheritance_max_events(),
                    .stack_size = MIN(options->max_stack, PERF_SAMPLE_MAX_STACK)},
    };
    struct perf_event_attr layout = perf_event_blank();
    layout.sample_type |= PERF_SAMPLE_IP;
    struct error *error = perf_rings_init(&self->context.rings, layout, 0, ring_size());
    if (!error)
        error = engine->open(options, &self->engine);
    if (error) {
        destroy(&self->source);
        return error;
    }
    self->source.period = self->engine->period;
    self->source.max_pending_periods = self->engine->max_pending_periods;
    self->source.sees_all_history = self->engine->sees_all_history;
    self->source.lacks_thread_names = true;
    self->source.sees_kernel_code = self->engine->sees_kernel_code;
    counter_machine_init(&self->context.machine, "/proc", "/sys");
    counter_set_init(&self->counters, &self->context);
    *source = &self->source;
    return NULL;
}

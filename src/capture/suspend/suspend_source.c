#include "capture/suspend/suspend_source.h"

#include <inttypes.h>
#include <string.h>

#include "capture/suspend/pinned_sampling.h"
#include "capture/suspend/sampled_process.h"
#include "os/os.h"

#define MAX_PERIOD (50 * MILLISECOND)

enum {
    IDLE_COST_RATIO = 25,       /* checking idle threads takes one part in this many of the time */
    SUSPENSION_COST_RATIO = 67, /* and suspending a busy thread one in this many, by default */
    MIN_SUSPENSIONS = 3,        /* before their mean length is trusted */
    WAIT_COST_RATIO = 4, /* polling waits that keep changing takes at most one in this many */
    CATCH_UP_RATIO = 3,  /* a margin on the time that the first polls of waits should take */
    MAX_WATCHDOGS = 4,
};

struct suspend_source {
    struct event_source source;
    struct log *log;
    struct ticker ticker;
    uint64_t shortest_period; /* 0 if the period is fixed */
    _Atomic uint64_t present_period;
    pthread_t sampler_thread;
    atomic_bool is_stopping;
    struct error *_Atomic failure; /* on its way from the sampler to the next poll */
    HANDLE stop_event;
    unsigned watchdog_count;
    pthread_mutex_t lock; /* of the rest */
    bool is_paused;
    struct suspend_sampler sampler;
    ARRAY(struct sampled_process *) processes;
};

static struct suspend_source *self_of(struct event_source *source)
{
    return CONTAINER_OF(source, struct suspend_source, source);
}

static void remove_process(struct event_source *source, uint32_t pid)
{
    struct suspend_source *self = self_of(source);
    pthread_mutex_lock(&self->lock);
    array_each (process, &self->processes) {
        if ((*process)->process.remote.pid != pid)
            continue;
        sampled_process_destroy(*process, &self->sampler);
        *process = self->processes.items[--self->processes.count];
        break;
    }
    pthread_mutex_unlock(&self->lock);
}

static struct error *add_process(struct event_source *source, uint32_t pid)
{
    struct suspend_source *self = self_of(source);
    if (pid == GetCurrentProcessId())
        return error_new("stackout cannot suspend its own threads");
    struct sampled_process *process;
    TRY(sampled_process_create(&self->sampler.native, pid, &process));
    remove_process(source, pid);
    pthread_mutex_lock(&self->lock);
    array_push(&self->processes, process);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static bool set_plan(struct plan_sink *sink, uint32_t pid, const struct copy_plan *plan)
{
    struct suspend_source *self = CONTAINER_OF(sink, struct suspend_source, source.plans);
    pthread_mutex_lock(&self->lock);
    plan_set_put(&self->sampler.plans, pid, plan);
    pthread_mutex_unlock(&self->lock);
    return true;
}

static bool is_sampled(const struct suspend_source *self, const struct sampled_process *process)
{
    /* A target may be every process of our own name. */
    return !self->is_paused && process->process.remote.pid != self->sampler.watchdog.pid;
}

/* As the deadline nears, the threads that were never polled are polled, whatever it costs. */
static void catch_up(struct suspend_source *self)
{
    struct suspend_sampler *sampler = &self->sampler;
    size_t count = 0;
    array_each (process, &self->processes)
        count += sampled_process_count_unseen(*process);
    uint64_t now = os_monotonic_time();
    if (now + CATCH_UP_RATIO * (count * sampler->poll_time + MAX_PERIOD) < sampler->deadline)
        return;
    array_each (process, &self->processes) {
        if (is_sampled(self, *process))
            sampled_process_poll_unseen(*process, sampler, now + MAX_PERIOD);
    }
}

static void visit_threads(struct suspend_source *self)
{
    struct suspend_sampler *sampler = &self->sampler;
    uint64_t budget = self->ticker.period / MAX(self->processes.count, 1U);
    array_each (process, &self->processes) {
        if (!is_sampled(self, *process))
            continue;
        sampled_process_find_threads(*process, sampler);
        sampled_process_visit(*process, sampler, budget / IDLE_COST_RATIO);
    }
    pinned_sampling_run(sampler);
    if (!sampler->sees_waits)
        return;
    array_each (process, &self->processes) {
        if (is_sampled(self, *process))
            sampled_process_poll_waits(*process, sampler, budget / WAIT_COST_RATIO);
    }
    catch_up(self);
}

static void tick(struct suspend_source *self)
{
    struct suspend_sampler *sampler = &self->sampler;
    pthread_mutex_lock(&self->lock);
    sampler->interval = self->ticker.interval;
    sampler->tick_gap = os_monotonic_time() - sampler->tick_began;
    sampler->tick_began += sampler->tick_gap;
    sampler->held_lock = 0;
    pinning_update(&sampler->pinning, sampler->tick_began);
    visit_threads(self);
    uint64_t count = sampler->suspensions - sampler->late_replies;
    if (self->shortest_period && count > MIN_SUSPENSIONS) {
        uint64_t affordable = sampler->suspended_time / count * SUSPENSION_COST_RATIO;
        self->ticker.period = MAX(MIN(affordable, MAX_PERIOD), self->shortest_period);
    }
    self->present_period = ticker_present_period(&self->ticker);
    pthread_mutex_unlock(&self->lock);
    if (atomic_exchange(&watchdog_record(&sampler->watchdog)->rescues, 0))
        log_warning(self->log,
                    "stackout stalled while a thread was suspended, so the watchdog resumed it");
}

static bool replace_watchdog(struct suspend_source *self)
{
    pthread_mutex_lock(&self->lock);
    struct error *error = self->watchdog_count++ < MAX_WATCHDOGS
                              ? watchdog_start(&self->sampler.watchdog, self->log)
                              : error_new("something keeps ending it");
    pthread_mutex_unlock(&self->lock);
    if (!error) {
        log_warning(self->log, "the watchdog process was ended, so another has taken its place");
        return true;
    }
    error_wrap(error, "sampling is not safe without the watchdog process");
    self->failure = error_add(error, "see whether an antivirus ends the second stackout.exe");
    return false;
}

/* CPU time after the deadline is not counted, however late the collection stops us. */
static void finish_at_deadline(struct suspend_source *self)
{
    pthread_mutex_lock(&self->lock);
    self->sampler.queue.is_unlimited = true;
    array_each (process, &self->processes)
        sampled_process_finish_threads(*process, &self->sampler);
    pthread_mutex_unlock(&self->lock);
}

static void tick_until_stopped(struct suspend_source *self)
{
    uint64_t deadline = self->sampler.deadline;
    for (;;) {
        bool is_due =
            ticker_wait(&self->ticker, deadline, self->stop_event, self->sampler.watchdog.thread);
        if (os_monotonic_time() >= deadline) {
            finish_at_deadline(self);
            return;
        }
        if (is_due)
            tick(self);
        else if (self->is_stopping || !replace_watchdog(self))
            return;
    }
}

static void *sample(void *argument)
{
    struct suspend_source *self = argument;
    /* A suspended thread waits for as long as this one does. */
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL);
    /* Only a clock that counts cycles can show which threads are on a CPU. */
    if (self->sampler.clock.cycle)
        pinning_init(&self->sampler.pinning);
    tick_until_stopped(self);
    pinning_deinit(&self->sampler.pinning);
    return NULL;
}

static struct error *start(struct event_source *source)
{
    struct suspend_source *self = self_of(source);
    self->sampler.deadline = self->sampler.queue.deadline = source->deadline ?: UINT64_MAX;
    array_each (process, &self->processes)
        sampled_process_find_threads(*process, &self->sampler);
    int code = pthread_create(&self->sampler_thread, NULL, sample, self);
    return code ? error_system(code, "starting a thread") : NULL;
}

static void poll_queue(struct event_source *source, uint64_t timeout, struct event_sink *sink)
{
    Sleep(api_milliseconds(timeout));
    source->failure = source->failure ?: atomic_exchange(&self_of(source)->failure, NULL);
    source->lost_samples = sample_queue_deliver(&self_of(source)->sampler.queue, sink);
    source->slowed_period = self_of(source)->present_period;
}

static void adapt(struct event_source *source, const id_list *pids, size_t stack_size)
{
    /* Each thread's environment block tells where its stack ends. */
    (void)source;
    (void)pids;
    (void)stack_size;
}

/* No thread is touched during a pause, and its time is not attributed afterwards. */
static void pause_visits(struct event_source *source, bool is_paused, struct event_sink *sink)
{
    (void)sink;
    struct suspend_source *self = self_of(source);
    pthread_mutex_lock(&self->lock);
    self->is_paused = is_paused;
    array_each (process, &self->processes)
        sampled_process_finish_threads(*process, &self->sampler);
    pthread_mutex_unlock(&self->lock);
}

static void set_period(struct event_source *source, uint64_t period)
{
    struct suspend_source *self = self_of(source);
    pthread_mutex_lock(&self->lock);
    self->ticker.period = period;
    self->shortest_period = self->shortest_period ? period : 0;
    pthread_mutex_unlock(&self->lock);
}

static uint64_t target_overhead(struct event_source *source)
{
    struct suspend_source *self = self_of(source);
    pthread_mutex_lock(&self->lock);
    uint64_t time = self->sampler.suspended_time;
    pthread_mutex_unlock(&self->lock);
    return time;
}

static void stop(struct event_source *source)
{
    struct suspend_source *self = self_of(source);
    struct suspend_sampler *sampler = &self->sampler;
    if (self->sampler_thread) {
        self->is_stopping = true;
        SetEvent(self->stop_event);
        pthread_join(self->sampler_thread, NULL);
        self->sampler_thread = NULL;
        sampler->queue.is_unlimited = true;
        sampler->may_suspend = WaitForSingleObject(sampler->watchdog.thread, 0) == WAIT_TIMEOUT;
        log_info(self->log, "threads were suspended %" PRIu64 " times, for %" PRIu64 " us in all",
                 sampler->suspensions, (uint64_t)(sampler->suspended_time / MICROSECOND));
        if (sampler->late_replies)
            log_info(self->log, "%" PRIu64 " of those did not answer at once, and were resumed",
                     sampler->late_replies);
        if (self->shortest_period && self->ticker.period > self->shortest_period)
            log_info(self->log, "that is slow, so the rate was lowered to %.0f Hz; -F fixes one",
                     (double)SECOND / (double)self->ticker.period);
    }
    array_each (process, &self->processes)
        sampled_process_destroy(*process, sampler);
    array_deinit(&self->processes);
    if (!watchdog_stop(&sampler->watchdog))
        log_warning(
            self->log,
            "a thread of the target has not run for a while, and may be stuck in "
            "a driver; a second stackout.exe stays until it does, and keeps no thread suspended");
}

static void destroy(struct event_source *source)
{
    struct suspend_source *self = self_of(source);
    stop(source);
    error_free(self->failure);
    ticker_deinit(&self->ticker);
    api_close_pointer(&self->stop_event);
    sample_queue_deinit(&self->sampler.queue);
    buffer_deinit(&self->sampler.holder.stack);
    array_deinit(&self->sampler.candidates);
    plan_set_deinit(&self->sampler.plans);
    plan_runner_deinit(&self->sampler.runner);
    free(self->sampler.stack);
    free(self);
}

static struct error *prepare(struct suspend_source *self, uint64_t period)
{
    self->stop_event = CreateEventW(NULL, TRUE, FALSE, NULL);
    if (!self->stop_event)
        return api_error(GetLastError(), "creating an event");
    TRY(ticker_init(&self->ticker, period));
    struct error *error = watchdog_start(&self->sampler.watchdog, self->log);
    return error ? error_add(error, "it is a second stackout.exe, which resumes the target if the "
                                    "first is killed; let stackout start processes")
                 : NULL;
}

struct error *suspend_source_open(const struct source_options *options,
                                  struct event_source **source)
{
    if (target_is_system(options->target))
        return error_add(
            error_new("it sees no kernel code, and would have to suspend Windows' own threads"),
            "--system needs the etw engine, from a prompt that was opened with \"Run as "
            "administrator\"");
    struct suspend_source *self = heap_allocate(1, sizeof(*self));
    *self = (struct suspend_source){
        .source.add_process = add_process,
        .source.remove_process = remove_process,
        .source.start = start,
        .source.max_pending_periods = UINT32_MAX,
        .source.keeps_deadline = true,
        .source.poll = poll_queue,
        .source.adapt = adapt,
        .source.stop = stop,
        .source.destroy = destroy,
        .source.pause = pause_visits,
        .source.set_period = set_period,
        .source.target_overhead = target_overhead,
        .source.plans = {set_plan},
        .log = options->log,
        .shortest_period = options->may_slow_down ? options->period : 0,
        .watchdog_count = 1,
        .sampler.native = native_find(),
        .sampler.clock = cpu_clock_calibrate(),
        .sampler.waits = syscall_site_find_waits(),
        .sampler.ticker = &self->ticker,
        .sampler.deadline = UINT64_MAX,
        .sampler.stack = heap_allocate(options->max_stack + SUSPEND_MAX_ITEMS, 1),
        .sampler.max_stack = options->max_stack,
        .sampler.interval = options->period,
        .sampler.sees_waits = options->analysis == ANALYSIS_WAITS,
    };
    struct error *error = prepare(self, options->period);
    if (error)
        destroy(&self->source);
    else
        *source = &self->source;
    return error;
}

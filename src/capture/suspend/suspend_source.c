#include "capture/suspend/suspend_source.h"

#include <inttypes.h>
#include <string.h>

#include "capture/suspend/ticker.h"
#include "capture/suspend/watched_process.h"
#include "os/os.h"

#define LONGEST_PERIOD (50 * MILLISECOND)

enum {
    QUIET_COST_RATIO = 25, /* the search for threads that have woken takes this part of the time */
    HOLD_COST_RATIO = 67,  /* and the holds of a busy thread this, at the default rate */
    FIRST_HOLDS = 3,       /* too few to judge by */
    WAIT_COST_RATIO = 4,   /* the looks at waits that keep changing take at most this */
    MOST_GUARDIANS = 4,
};

struct suspend_source {
    struct event_source source;
    struct log *log;
    struct ticker ticker;
    uint64_t shortest_period; /* 0 if the period is fixed */
    _Atomic uint64_t present_period;
    pthread_t sampler;
    atomic_bool is_stopping;
    struct error *_Atomic failure; /* on its way from the sampler to the next poll */
    HANDLE stop_event;
    unsigned guardians;
    pthread_mutex_t lock; /* of the rest */
    bool is_paused;
    struct watch watch;
    ARRAY(struct watched_process *) processes;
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
        if ((*process)->home.remote.pid != pid)
            continue;
        watched_process_destroy(*process, &self->watch);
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
    struct watched_process *process;
    TRY(watched_process_create(&self->watch.native, pid, &process));
    remove_process(source, pid);
    pthread_mutex_lock(&self->lock);
    array_push(&self->processes, process);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void tick(struct suspend_source *self)
{
    pthread_mutex_lock(&self->lock);
    self->watch.interval = self->ticker.interval;
    self->watch.tick_began = os_monotonic_time();
    self->watch.held_lock = 0;
    uint32_t guardian = self->watch.guardian.pid;
    array_each (process, &self->processes) {
        /* A target may be every process of our own name. */
        if (self->is_paused || (*process)->home.remote.pid == guardian)
            continue;
        watched_process_find_threads(*process, &self->watch);
        watched_process_visit(*process, &self->watch,
                              self->ticker.period / QUIET_COST_RATIO / self->processes.count);
        if (self->watch.sees_waits)
            watched_process_seek_waits(*process, &self->watch,
                                       self->ticker.period / WAIT_COST_RATIO /
                                           self->processes.count);
    }
    if (self->shortest_period && self->watch.pauses > FIRST_HOLDS) {
        uint64_t affordable = self->watch.paused / self->watch.pauses * HOLD_COST_RATIO;
        self->ticker.period = GREATER(LESSER(affordable, LONGEST_PERIOD), self->shortest_period);
    }
    self->present_period = ticker_present_period(&self->ticker);
    pthread_mutex_unlock(&self->lock);
    uint32_t rescues = atomic_exchange(&self->watch.guardian.ledger->rescues, 0);
    if (rescues)
        log_warning(self->log,
                    "stackout stalled while it held a thread, so the guardian resumed it");
}

static bool replace_guardian(struct suspend_source *self)
{
    struct error *error = self->guardians++ < MOST_GUARDIANS
                              ? guardian_start(&self->watch.guardian, self->log)
                              : error_new("something keeps ending it");
    if (!error) {
        log_warning(self->log, "the guardian process was ended, so another has taken its place");
        return true;
    }
    error_wrap(error, "sampling is not safe without the guardian process");
    self->failure = error_add(error, "see whether an antivirus ends the second stackout.exe");
    return false;
}

static void *sample(void *argument)
{
    struct suspend_source *self = argument;
    /* A thread that is held waits for as long as this one does. */
    SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_TIME_CRITICAL);
    for (;;) {
        if (ticker_wait(&self->ticker, self->stop_event, self->watch.guardian.process))
            tick(self);
        else if (self->is_stopping || !replace_guardian(self))
            return NULL;
    }
}

static struct error *start(struct event_source *source)
{
    struct suspend_source *self = self_of(source);
    array_each (process, &self->processes)
        watched_process_find_threads(*process, &self->watch);
    int code = pthread_create(&self->sampler, NULL, sample, self);
    return code ? error_system(code, "starting a thread") : NULL;
}

static void poll_queue(struct event_source *source, uint64_t timeout, struct event_sink *sink)
{
    Sleep(api_milliseconds(timeout));
    source->failure = source->failure ?: atomic_exchange(&self_of(source)->failure, NULL);
    source->lost_samples = sample_queue_deliver(&self_of(source)->watch.queue, sink);
    source->slowed_period = self_of(source)->present_period;
}

static void adapt(struct event_source *source, const id_list *pids, size_t stack_size)
{
    /* Each thread's environment block tells where its stack ends. */
    (void)source;
    (void)pids;
    (void)stack_size;
}

/* No thread is touched during a pause, and none is owed anything for it afterwards. */
static void pause_visits(struct event_source *source, bool is_paused, struct event_sink *sink)
{
    (void)sink;
    struct suspend_source *self = self_of(source);
    pthread_mutex_lock(&self->lock);
    self->is_paused = is_paused;
    array_each (process, &self->processes)
        watched_process_forget_threads(*process, &self->watch);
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

static uint64_t held_time(struct event_source *source)
{
    struct suspend_source *self = self_of(source);
    pthread_mutex_lock(&self->lock);
    uint64_t time = self->watch.paused;
    pthread_mutex_unlock(&self->lock);
    return time;
}

static void stop(struct event_source *source)
{
    struct suspend_source *self = self_of(source);
    struct watch *watch = &self->watch;
    if (self->sampler) {
        self->is_stopping = true;
        SetEvent(self->stop_event);
        pthread_join(self->sampler, NULL);
        self->sampler = NULL;
        watch->queue.is_unlimited = true;
        watch->may_hold = WaitForSingleObject(watch->guardian.process, 0) == WAIT_TIMEOUT;
        log_info(self->log, "threads were suspended %" PRIu64 " times, for %" PRIu64 " us in all",
                 watch->pauses, (uint64_t)(watch->paused / MICROSECOND));
        if (self->shortest_period && self->ticker.period > self->shortest_period)
            log_info(self->log, "that is slow, so the rate was lowered to %.0f Hz; -F fixes one",
                     (double)SECOND / (double)self->ticker.period);
    }
    array_each (process, &self->processes)
        watched_process_destroy(*process, watch);
    array_deinit(&self->processes);
    guardian_dismiss(&watch->guardian);
}

static void destroy(struct event_source *source)
{
    struct suspend_source *self = self_of(source);
    stop(source);
    error_free(self->failure);
    ticker_deinit(&self->ticker);
    api_close_pointer(&self->stop_event);
    sample_queue_deinit(&self->watch.queue);
    buffer_deinit(&self->watch.holder.stack);
    free(self->watch.stack);
    free(self);
}

static struct error *prepare(struct suspend_source *self, uint64_t period)
{
    self->stop_event = CreateEventW(NULL, TRUE, FALSE, NULL);
    if (!self->stop_event)
        return api_error(GetLastError(), "creating an event");
    TRY(ticker_init(&self->ticker, period));
    struct error *error = guardian_start(&self->watch.guardian, self->log);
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
        .source.max_periods_owed = UINT32_MAX,
        .source.poll = poll_queue,
        .source.adapt = adapt,
        .source.stop = stop,
        .source.destroy = destroy,
        .source.pause = pause_visits,
        .source.set_period = set_period,
        .source.held_time = held_time,
        .log = options->log,
        .shortest_period = options->may_slow_down ? options->period : 0,
        .guardians = 1,
        .watch.native = native_find(),
        .watch.clock = account_clock_find(),
        .watch.waits = call_site_find_waits(),
        .watch.stack = heap_allocate(options->max_stack, 1),
        .watch.max_stack = options->max_stack,
        .watch.interval = options->period,
        .watch.sees_waits = options->analysis == ANALYSIS_WAITS,
    };
    struct error *error = prepare(self, options->period);
    if (error)
        destroy(&self->source);
    else
        *source = &self->source;
    return error;
}

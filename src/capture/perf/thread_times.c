#include "capture/perf/thread_times.h"

#include "os/os.h"

#define RUNNING_INTERVAL (10 * MILLISECOND)
#define FLUSH_INTERVAL (250 * MILLISECOND)
#define MAX_UNCHECKED_TIME (250 * MILLISECOND)
#define MAX_PENDING_AGE (3 * SECOND)
#define MAX_OFFSET_ERROR ((int64_t)(500 * MICROSECOND))
#define MIN_EXCESS ((int64_t)(100 * MICROSECOND)) /* of running time, to be worth a sample */

/* Where and when samples go out. */
struct emitter {
    struct event_sink *sink;
    uint64_t time;
};

static void report_wait(const struct thread_times *thread, struct wait_event wait,
                        struct event_stack stack, struct emitter emitter)
{
    struct event event = {EVENT_WAIT,  emitter.time,   thread->pid,
                          thread->tid, .stack = stack, .wait = wait};
    if (wait.weight)
        emitter.sink->on_event(emitter.sink, &event);
}

static void flush_running(struct thread_times *thread, uint64_t kept, struct emitter emitter)
{
    struct time_span *running = &thread->running;
    if (running->weight <= kept)
        return;
    struct event event = {EVENT_RUNNING, emitter.time, thread->pid, thread->tid,
                          .running = {.since = running->since, .weight = running->weight - kept}};
    emitter.sink->on_event(emitter.sink, &event);
    *running = (struct time_span){emitter.time - kept, kept};
    thread->next_running = emitter.time + RUNNING_INTERVAL;
}

static void flush_class(const struct thread_times *thread, struct pending_waits *pending,
                        enum wait_kind kind, uint64_t age, struct emitter emitter)
{
    if (!pending->count || pending->span.since + age > emitter.time)
        return;
    report_wait(
        thread,
        (struct wait_event){.since = pending->span.since,
                            .weight = pending->span.weight,
                            .details = {kind, .length = pending->span.weight / pending->count}},
        EVENT_STACK_MISSING, emitter);
    *pending = (struct pending_waits){0};
}

static void flush_waits(struct thread_times *thread, uint64_t age, struct emitter emitter)
{
    for (size_t index = 0; index < THREAD_LENGTH_CLASSES; index++) {
        flush_class(thread, &thread->blocked[index], WAIT_OTHER, age, emitter);
        flush_class(thread, &thread->preempted[index], WAIT_PREEMPTED, age, emitter);
    }
    thread->next_flush = emitter.time + FLUSH_INTERVAL;
}

/* NULL for a wait that only stands for itself. */
static struct pending_waits *class_of(struct thread_times *thread, uint64_t length, unsigned flags)
{
    size_t index = 0;
    uint64_t rest = length / MICROSECOND;
    for (; rest / 2 >= THREAD_CLASSES_PER_OCTAVE; rest /= 2)
        index += THREAD_CLASSES_PER_OCTAVE;
    index += rest;
    if (flags || thread->state == THREAD_NEW || index >= THREAD_LENGTH_CLASSES)
        return NULL;
    return thread->state == THREAD_BLOCKED ? &thread->blocked[index] : &thread->preempted[index];
}

static enum wait_kind kind_of_unobserved(const struct thread_times *thread)
{
    if (thread->state == THREAD_NEW)
        return WAIT_RUN_QUEUE;
    bool was_ready =
        thread->state == THREAD_UNKNOWN && thread->observation && thread->observation->was_runnable;
    return thread->state == THREAD_PREEMPTED || was_ready ? WAIT_PREEMPTED : WAIT_OTHER;
}

static void end_wait(struct thread_times *thread, uint64_t length, unsigned flags,
                     struct emitter emitter)
{
    struct wait_event sample = {.since = thread->since, .weight = length};
    struct event_stack stack = EVENT_STACK_MISSING;
    struct pending_waits *pending = class_of(thread, length, flags);
    /* If the thread ran again before the poll ended, the observation may be of a later wait. */
    struct thread_observation *observation = thread->observation;
    if (observation && !observation->was_runnable && observation->time <= emitter.time) {
        stack = thread_observation_stack(observation);
        sample.details = observation->wait;
        if (pending) {
            sample.weight += pending->span.weight;
            *pending = (struct pending_waits){0};
        }
    } else if (pending) {
        time_span_add(&pending->span, thread->since, length);
        pending->count++;
        return;
    } else {
        sample.details.kind = kind_of_unobserved(thread);
    }
    sample.details.length = length;
    sample.details.flags |= flags;
    sample.progress = flags & WAIT_UNFINISHED ? thread->last_switches : 0;
    report_wait(thread, sample, stack, emitter);
}

/* The run time that was read includes every timeslice that had ended, and nothing after the
 * reading. The offset moves only as far as those two bounds demand. */
static void apply_reading(struct thread_times *thread, bool was_running, uint64_t time)
{
    struct runtime_reading reading = thread->reading;
    if (!reading.time || time < reading.time)
        return;
    thread->reading.time = 0;
    thread->checked = reading.at_switch_out;
    uint64_t timeslice = was_running ? time_excess(reading.time, thread->since) : 0;
    int64_t low = (int64_t)(reading.runtime - thread->on_cpu - timeslice);
    int64_t high = (int64_t)(reading.runtime - reading.at_switch_out);
    if (thread->has_offset) {
        int64_t offset = MIN(MAX(thread->offset, low), high);
        thread->skew += offset - thread->offset;
        thread->offset = offset;
    } else if (high - low <= MAX_OFFSET_ERROR && (reading.at_switch_out || !was_running)) {
        thread->offset = low + (high - low) / 2;
        thread->has_offset = true;
    }
}

/* Time on a CPU that the scheduler did not charge was a wait for that CPU. */
static void report_excess(struct thread_times *thread, struct emitter emitter)
{
    int64_t excess = MIN(-thread->skew, (int64_t)thread->running.weight);
    if (excess < MIN_EXCESS)
        return;
    thread->skew += excess;
    thread->running.weight -= (uint64_t)excess;
    report_wait(thread,
                (struct wait_event){.since = thread->running.since,
                                    .weight = (uint64_t)excess,
                                    .details = {.kind = WAIT_PREEMPTED}},
                EVENT_STACK_MISSING, emitter);
}

static void end_state(struct thread_times *thread, bool was_running, unsigned flags,
                      struct emitter emitter)
{
    apply_reading(thread, was_running, emitter.time);
    uint64_t length = time_excess(emitter.time, thread->since);
    if (thread->state == THREAD_UNKNOWN)
        flags |= WAIT_BEGAN_EARLIER;
    thread->on_cpu += was_running ? length : 0;
    /* The skew adds up over many waits, so it takes at most half of one. */
    uint64_t ran = was_running ? length : MIN((uint64_t)MAX(thread->skew, 0), length / 2);
    time_span_add(&thread->running, emitter.time - ran, ran);
    if (length && !was_running) {
        thread->skew -= (int64_t)ran;
        end_wait(thread, length - ran, flags, emitter);
    }
    report_excess(thread, emitter);
}

static void begin_state(struct thread_times *thread, enum thread_state state, uint64_t time)
{
    free(thread->observation);
    thread->observation = NULL;
    thread->state = state;
    thread->since = time;
}

static void forget_runtime(struct thread_times *thread)
{
    thread->at_switch_out = thread->on_cpu;
    thread->reading.time = 0;
    thread->has_offset = false;
}

void thread_times_deinit(struct thread_times *thread)
{
    free(thread->observation);
}

void thread_times_add_runtime(struct thread_times *thread, uint64_t runtime, uint64_t time)
{
    thread->reading = (struct runtime_reading){time, runtime, thread->at_switch_out};
}

void thread_times_enter(struct thread_times *thread, enum thread_state state, uint64_t time,
                        struct event_sink *sink)
{
    struct emitter emitter = {sink, time};
    thread->has_offset |= thread->state == THREAD_NEW;
    /* Only a running thread can leave its CPU. If it seems to leave twice, we lack the records
     * between, and nothing is known of that time. */
    if (thread->state == THREAD_RUNNING || state == THREAD_RUNNING ||
        thread->state == THREAD_UNKNOWN)
        end_state(thread, thread->state == THREAD_RUNNING || state != THREAD_RUNNING, 0, emitter);
    else
        forget_runtime(thread);
    if (state != THREAD_RUNNING)
        thread->at_switch_out = thread->on_cpu;
    begin_state(thread, state, time);
    /* Reported time cannot be corrected, so the latest part is kept until a reading has checked
     * it. */
    uint64_t unchecked = thread->has_offset ? thread->on_cpu - thread->checked : 0;
    if (time >= thread->next_running)
        flush_running(thread, MIN(unchecked, MAX_UNCHECKED_TIME), emitter);
    if (time >= thread->next_flush)
        flush_waits(thread, MAX_PENDING_AGE, emitter);
}

void thread_times_flush(struct thread_times *thread, uint64_t time, struct event_sink *sink)
{
    flush_running(thread, 0, (struct emitter){sink, time});
    flush_waits(thread, 0, (struct emitter){sink, time});
}

void thread_times_close(struct thread_times *thread, uint64_t time, struct event_sink *sink)
{
    bool was_running = thread->state == THREAD_RUNNING ||
                       (thread->state == THREAD_UNKNOWN && thread->observation &&
                        thread->observation->was_runnable);
    end_state(thread, was_running, WAIT_UNFINISHED, (struct emitter){sink, time});
    thread_times_flush(thread, MAX(time, thread->since), sink);
    begin_state(thread, THREAD_UNKNOWN, time);
    forget_runtime(thread);
}

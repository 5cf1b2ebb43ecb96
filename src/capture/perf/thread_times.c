#include "capture/perf/thread_times.h"

#include "os/os.h"

#define RUNNING_INTERVAL (10 * MILLISECOND)
#define SETTLING_INTERVAL (250 * MILLISECOND)
#define MAX_UNCHECKED (250 * MILLISECOND)
#define MAX_DEBT (3 * SECOND)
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

static void owe(struct owed_time *owed, uint64_t since, uint64_t length)
{
    if (!owed->count++)
        owed->since = since;
    owed->total += length;
}

static void settle_running(struct thread_times *thread, uint64_t kept, struct emitter emitter)
{
    struct owed_time *running = &thread->running;
    if (running->total <= kept)
        return;
    struct event event = {EVENT_RUNNING, emitter.time, thread->pid, thread->tid,
                          .running = {.since = running->since, .weight = running->total - kept}};
    emitter.sink->on_event(emitter.sink, &event);
    *running = (struct owed_time){emitter.time - kept, kept, kept != 0};
    thread->next_running = emitter.time + RUNNING_INTERVAL;
}

static void settle_class(const struct thread_times *thread, struct owed_time *owed,
                         enum wait_kind kind, uint64_t age, struct emitter emitter)
{
    if (!owed->count || owed->since + age > emitter.time)
        return;
    report_wait(thread,
                (struct wait_event){.since = owed->since,
                                    .weight = owed->total,
                                    .details = {kind, .length = owed->total / owed->count}},
                EVENT_STACK_MISSING, emitter);
    *owed = (struct owed_time){0};
}

static void settle_waits(struct thread_times *thread, uint64_t age, struct emitter emitter)
{
    for (size_t index = 0; index < THREAD_LENGTH_CLASSES; index++) {
        settle_class(thread, &thread->blocked[index], WAIT_OTHER, age, emitter);
        settle_class(thread, &thread->preempted[index], WAIT_PREEMPTED, age, emitter);
    }
    thread->next_settling = emitter.time + SETTLING_INTERVAL;
}

/* NULL for a wait that only stands for itself. */
static struct owed_time *class_of(struct thread_times *thread, uint64_t length, unsigned flags)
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

static enum wait_kind kind_of_unseen(const struct thread_times *thread)
{
    if (thread->state == THREAD_NEW)
        return WAIT_RUN_QUEUE;
    bool was_ready = thread->state == THREAD_UNKNOWN && thread->look && thread->look->was_runnable;
    return thread->state == THREAD_PREEMPTED || was_ready ? WAIT_PREEMPTED : WAIT_OTHER;
}

static void end_wait(struct thread_times *thread, uint64_t length, unsigned flags,
                     struct emitter emitter)
{
    struct wait_event sample = {.since = thread->since, .weight = length};
    struct event_stack stack = EVENT_STACK_MISSING;
    struct owed_time *owed = class_of(thread, length, flags);
    /* If the thread was back before the look was over, what we saw may be of a later moment. */
    struct thread_look *look = thread->look;
    if (look && !look->was_runnable && look->time <= emitter.time) {
        stack = thread_look_stack(look);
        sample.details = look->wait;
        if (owed) {
            sample.weight += owed->total;
            *owed = (struct owed_time){0};
        }
    } else if (owed) {
        owe(owed, thread->since, length);
        return;
    } else {
        sample.details.kind = kind_of_unseen(thread);
    }
    sample.details.length = length;
    sample.details.flags |= flags;
    report_wait(thread, sample, stack, emitter);
}

/* The count that was read holds every stay on a CPU that had ended, and nothing that came after the
 * reading. The offset moves only as far as those two bounds demand. */
static void apply_reading(struct thread_times *thread, bool was_running, uint64_t time)
{
    struct runtime_reading reading = thread->reading;
    if (!reading.time || time < reading.time)
        return;
    thread->reading.time = 0;
    thread->checked = reading.departed;
    uint64_t stay = was_running ? reading.time - MIN(reading.time, thread->since) : 0;
    int64_t low = (int64_t)(reading.runtime - thread->on_cpu - stay);
    int64_t high = (int64_t)(reading.runtime - reading.departed);
    if (thread->has_offset) {
        int64_t offset = MIN(MAX(thread->offset, low), high);
        thread->lead += offset - thread->offset;
        thread->offset = offset;
    } else if (high - low <= MAX_OFFSET_ERROR && (reading.departed || !was_running)) {
        thread->offset = low + (high - low) / 2;
        thread->has_offset = true;
    }
}

/* Time on a CPU that the scheduler did not charge was a wait for that CPU. */
static void settle_excess(struct thread_times *thread, struct emitter emitter)
{
    int64_t excess = MIN(-thread->lead, (int64_t)thread->running.total);
    if (excess < MIN_EXCESS)
        return;
    thread->lead += excess;
    thread->running.total -= (uint64_t)excess;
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
    uint64_t length = emitter.time - MIN(emitter.time, thread->since);
    if (thread->state == THREAD_UNKNOWN)
        flags |= WAIT_BEGAN_EARLIER;
    thread->on_cpu += was_running ? length : 0;
    /* The lead comes from many waits, so it takes no more than a part of one. */
    uint64_t ran = was_running ? length : MIN((uint64_t)MAX(thread->lead, 0), length / 2);
    if (ran)
        owe(&thread->running, emitter.time - ran, ran);
    if (length && !was_running) {
        thread->lead -= (int64_t)ran;
        end_wait(thread, length - ran, flags, emitter);
    }
    settle_excess(thread, emitter);
}

static void begin_state(struct thread_times *thread, enum thread_state state, uint64_t time)
{
    free(thread->look);
    thread->look = NULL;
    thread->state = state;
    thread->since = time;
}

static void forget_runtime(struct thread_times *thread)
{
    thread->departed = thread->on_cpu;
    thread->reading.time = 0;
    thread->has_offset = false;
}

void thread_times_deinit(struct thread_times *thread)
{
    free(thread->look);
}

void thread_times_add_runtime(struct thread_times *thread, uint64_t runtime, uint64_t time)
{
    thread->reading = (struct runtime_reading){time, runtime, thread->departed};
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
        thread->departed = thread->on_cpu;
    begin_state(thread, state, time);
    /* What has been reported can no longer be corrected, so the latest part waits for a reading. */
    uint64_t unchecked = thread->has_offset ? thread->on_cpu - thread->checked : 0;
    if (time >= thread->next_running)
        settle_running(thread, MIN(unchecked, MAX_UNCHECKED), emitter);
    if (time >= thread->next_settling)
        settle_waits(thread, MAX_DEBT, emitter);
}

void thread_times_settle(struct thread_times *thread, uint64_t time, struct event_sink *sink)
{
    settle_running(thread, 0, (struct emitter){sink, time});
    settle_waits(thread, 0, (struct emitter){sink, time});
}

void thread_times_close(struct thread_times *thread, uint64_t time, struct event_sink *sink)
{
    bool was_running =
        thread->state == THREAD_RUNNING ||
        (thread->state == THREAD_UNKNOWN && thread->look && thread->look->was_runnable);
    end_state(thread, was_running, WAIT_UNFINISHED, (struct emitter){sink, time});
    thread_times_settle(thread, MAX(time, thread->since), sink);
    begin_state(thread, THREAD_UNKNOWN, time);
    forget_runtime(thread);
}

/* Turns one thread's context switches into samples of its time: running, preempted and blocked.
 *
 * Every wait is timed, but only some are looked at. One that was is reported with its stack, and
 * also weighs for the thread's earlier waits of about its length that were not. So the totals are
 * exact, and no stack stands for waits of a length at which it was never seen. What nothing comes
 * to stand for is reported without a stack.
 *
 * The time between two switches is not quite the scheduler's run time, which starts at the wakeup
 * on an idle CPU and leaves out stolen time. Readings of that move the difference to or from waits.
 */
#pragma once

#include "base/time_sampling.h"
#include "capture/linux/thread_poll.h"

enum thread_state {
    THREAD_UNKNOWN, /* it has not switched since we met it */
    THREAD_NEW,     /* it has yet to run */
    THREAD_RUNNING,
    THREAD_PREEMPTED,
    THREAD_BLOCKED,
};

enum {
    /* Four to each power of two, from a microsecond to a second. The waits of one class are about
     * equally likely to be seen, so those that are make a fair sample of it. */
    THREAD_CLASSES_PER_OCTAVE = 4,
    THREAD_LENGTH_CLASSES = 19 * THREAD_CLASSES_PER_OCTAVE,
};

/* Time that is measured and not yet reported. */
struct pending_waits {
    struct time_span span;
    uint64_t count;
};

/* The scheduler's count of the run time, read shortly before `time`. */
struct runtime_reading {
    uint64_t time; /* 0 for none */
    uint64_t runtime;
    uint64_t at_switch_out; /* the thread's field of that name at the time */
};

struct thread_times {
    uint32_t pid;
    uint32_t tid;
    enum thread_state state;
    uint64_t since;
    struct thread_observation *observation; /* at the present wait, or NULL; it owns it */
    struct time_span running;
    struct pending_waits blocked[THREAD_LENGTH_CLASSES];
    struct pending_waits preempted[THREAD_LENGTH_CLASSES];
    uint64_t next_flush;
    uint64_t next_running;  /* when running time is next reported */
    uint64_t on_cpu;        /* all its time between switches, before the present state */
    uint64_t at_switch_out; /* the same when it last left a CPU */
    uint64_t checked;       /* and the part of it that the last reading covered */
    struct runtime_reading reading;
    bool has_offset;
    int64_t offset; /* of the scheduler's count from `on_cpu` */
    int64_t skew;   /* the part of the offset's growth that is yet to be moved */
};

void thread_times_deinit(struct thread_times *thread);

/* Takes the scheduler's count of its run time, read after the last switch that it was told of and
 * before `time`. */
void thread_times_add_runtime(struct thread_times *thread, uint64_t runtime, uint64_t time);

/* The thread is in that state from this time on. */
void thread_times_enter(struct thread_times *thread, enum thread_state state, uint64_t time,
                        struct event_sink *sink);

/* Reports all that is owed, the present state up to this time included, and makes it unknown. */
void thread_times_close(struct thread_times *thread, uint64_t time, struct event_sink *sink);

/* Reports all that is owed from before the present state. */
void thread_times_flush(struct thread_times *thread, uint64_t time, struct event_sink *sink);

/* Turns one thread's context switches into samples of its time: running, preempted and blocked.
 *
 * Every wait is timed, but polling misses some. Their time is added to the thread's next observed
 * wait of a similar length. So the totals are exact, and a stack only stands for waits of the
 * lengths at which it was seen. Time that no observed wait takes within a few seconds is reported
 * without a stack.
 *
 * The time between two switches differs from the scheduler's run time, which starts at the wakeup
 * on an idle CPU and leaves out steal time. Readings of the run time move the difference to or from
 * the waits. */
#pragma once

#include "base/time_sampling.h"
#include "capture/linux/thread_poll.h"

enum thread_state {
    THREAD_UNKNOWN, /* it has not switched since we attached */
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

/* The unobserved waits of one class of length. */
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
    struct thread_observation *observation; /* of the present wait, or NULL; owned */
    uint64_t last_switches;                 /* from /proc, just before the end; otherwise 0 */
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
    int64_t skew;   /* the offset's growth that is yet to be moved into running time */
};

void thread_times_deinit(struct thread_times *thread);

/* Takes the scheduler's run time, read after the last switch that was entered and before `time`. */
void thread_times_add_runtime(struct thread_times *thread, uint64_t runtime, uint64_t time);

/* The thread is in that state from this time on. */
void thread_times_enter(struct thread_times *thread, enum thread_state state, uint64_t time,
                        struct event_sink *sink);

/* Reports all pending time, with the present state up to `time`, and makes the state unknown. */
void thread_times_close(struct thread_times *thread, uint64_t time, struct event_sink *sink);

/* Reports all pending time from before the present state. */
void thread_times_flush(struct thread_times *thread, uint64_t time, struct event_sink *sink);

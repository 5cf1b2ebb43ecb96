/* What an engine reports, in the order in which it happened. An event borrows all that it points
 * to, for the one call that delivers it. Ids are those of our own PID namespace. */
#pragma once

#include "base/cursor.h"
#include "model/frame.h"
#include "model/sample.h"
#include "model/stack_copy.h"

struct registers;

/* Each comment starts with the member of the event's union that the kind uses. */
enum event_kind {
    /* Samples with a stack: */
    EVENT_CPU_SAMPLE,   /* cpu: a tick of the timer */
    EVENT_SWITCH_COST,  /* cpu: the CPU time of context switches, which ticks cannot see */
    EVENT_WAIT,         /* wait: the thread was off the CPU */
    EVENT_DISK_REQUEST, /* wait: the thread need not have waited for it */
    EVENT_THREAD_STATE, /* wait: what the thread is doing at the moment; it is no true sample */
    EVENT_WAKEUP,       /* wakeup: the thread ended another's wait; it comes before that wait */
    EVENT_CALL,         /* call: the stack is the callee and its caller */
    EVENT_COUNTER,      /* counter: a hardware or software event */
    /* Totals of a thread, without a stack: */
    EVENT_RUNNING,   /* running: its exact time on and off a CPU since the last such event */
    EVENT_CPU_CLOCK, /* cpu_clock: its CPU time as the system counted it */
    EVENT_UNSAMPLED, /* unsampled: CPU time that the system counted and no sample saw */
    /* What a runtime reports, without a stack and in no order with other events. `tid` may be 0: */
    EVENT_GC_PAUSE,   /* gc: the process was stopped for a garbage collection, until `time` */
    EVENT_EXCEPTIONS, /* exceptions: that many were thrown, up to `time` */
    /* Changes to the state of processes: */
    EVENT_MAPPING,      /* mapping: the process mapped code */
    EVENT_START,        /* start: a thread started; a process too, if `pid` is not the parent's */
    EVENT_EXIT,         /* a thread ended */
    EVENT_EXEC,         /* name: the process replaced its program; its new mappings follow */
    EVENT_RENAME,       /* name: a thread took a new name */
    EVENT_HISTORY_LOST, /* lost_until: changes of state may be missing up to that time */
    EVENT_KERNEL_CODE,  /* code: Linux loaded a BPF function, or without a `method` unloaded it */
    EVENT_PROCESS,      /* process: it started or was found running, and replaces any with its id */
    /* No engine gives these, but the choice of members does: */
    EVENT_ATTACH,     /* the process can be read from here on; on Windows, samples from `time` on */
    EVENT_DETACH,     /* it is no longer followed, and its last samples have come */
    EVENT_START_TIME, /* start_time: as in /proc, which tells it from others with its id */
    /* Windows has these and EVENT_PROCESS in place of forks, execs and mappings: */
    EVENT_PROCESS_EXIT, /* a process ended */
    EVENT_IMAGE,        /* code: a PE image was mapped; its module's kind tells if in the kernel */
    EVENT_METHOD,       /* code: a runtime put a method's code at these addresses */
    EVENT_UNLOAD,       /* code: the image or the method at these addresses is gone */
};

/* Lets a sink keep a stack's bytes and kernel frames after the call that delivers them. It sets
 * `is_held` during that call, and clears it before the engine's next poll. */
struct stack_loan {
    bool is_held;
};

/* A thread's stack at the event's time. A zeroed one is that of a thread without frames. */
struct event_stack {
    const uint64_t *kernel_frames; /* already walked, leaf first */
    size_t kernel_frame_count;
    /* The user stack comes either as a copy, to be unwound; `registers` is NULL if not: */
    const struct registers *registers;
    struct stack_copy *copy;
    uint64_t base; /* of the main thread's stack, which an exec moves; 0 if unknown */
    /* or already walked, leaf first: */
    const uint64_t *user_frames;
    size_t user_frame_count;
    enum stack_end cut; /* why the engine could not give the outer frames; otherwise STACK_WHOLE */
    struct stack_loan *loan; /* NULL if the engine offers none */
    struct cursor copied;    /* the items of its process's copy plan, if it has one */
};

#define EVENT_STACK_MISSING ((struct event_stack){.cut = STACK_CUT_NO_STACK})

/* All times and weights below are nanoseconds. `since` is on the clock of the event's time. */

struct cpu_event {
    uint64_t weight;  /* 0 for one period */
    bool may_be_idle; /* it is the idle task's, and counts only if its stack is an interrupt's */
    bool follows_preemption; /* see CPU_FOLLOWS_PREEMPTION */
};

struct wait_event {
    uint64_t since;
    uint64_t weight; /* never 0 */
    struct wait details;
    uint64_t wakeup; /* the id of the EVENT_WAKEUP that ended it, or 0 */
    /* If the thread was still waiting: what live_thread_progress gave for it then, which on Linux
     * is proc_blocked_switches. Its lock is read only while that stays the same. With 0, an
     * unchanged stack is taken as the proof, which a busy thread can pass in a later wait. */
    uint64_t progress;
};

struct wakeup_event {
    uint64_t id;            /* never 0 */
    bool is_outside_target; /* the engine knows that the waker is */
};

struct call_event {
    uint64_t count; /* 0 for a mark; see model/call.h */
    unsigned flags;
};

struct counter_event {
    const char *name;
    uint64_t count;
    unsigned flags; /* see model/counter.h */
};

struct running_event {
    uint64_t since;
    uint64_t weight; /* never 0 */
    struct off_cpu off_cpu;
};

struct cpu_clock_event {
    uint64_t since;
    uint64_t counted;
    uint64_t explained; /* the weight of the thread's samples over the same time */
    uint64_t run_delay;
};

struct unsampled_event {
    uint64_t since;
    uint64_t weight;
};

struct gc_event {
    uint64_t since;
    uint64_t weight;   /* the time for which it was stopped; `time - since`, unless it is a sum */
    uint32_t count;    /* of the pauses in a sum; 0 stands for 1 */
    unsigned flags;    /* see model/gc.h */
    const char *label; /* such as "young (Allocation Failure)", or NULL */
};

struct exceptions_event {
    uint64_t count;
    const char *type; /* NULL if it is not known */
};

struct mapping_event {
    uint64_t start;
    uint64_t end;
    uint64_t file_offset;
    uint64_t inode;   /* 0 if no file backs it */
    const char *path; /* or a label such as "[vdso]", or "" */
};

struct start_event {
    uint32_t parent_pid;
    uint32_t parent_tid;
};

struct process_event {
    uint32_t parent_pid;
    const char *name;  /* such as "w3wp.exe" */
    uint8_t word_size; /* 0 if unknown */
};

struct code_event {
    uint64_t start;
    uint64_t end;
    const struct module *module; /* the image, or the method's assembly; NULL for an unload */
    const char *method;          /* such as "Shop.Checkout" */
};

struct event {
    enum event_kind kind;
    uint64_t time; /* on the clock of os_monotonic_time */
    uint32_t pid;
    uint32_t tid;
    const char *thread_name;  /* of a sample or a total; NULL if the engine does not know it */
    struct event_stack stack; /* of a sample */
    union {
        struct cpu_event cpu;
        struct wait_event wait;
        struct wakeup_event wakeup;
        struct call_event call;
        struct counter_event counter;
        struct running_event running;
        struct cpu_clock_event cpu_clock;
        struct unsampled_event unsampled;
        struct gc_event gc;
        struct exceptions_event exceptions;
        struct mapping_event mapping;
        struct start_event start;
        struct process_event process;
        struct code_event code;
        const char *name;
        uint64_t lost_until;
        uint64_t start_time;
    };
};

static inline bool event_has_stack(const struct event *event)
{
    return event->kind < EVENT_RUNNING;
}

static inline bool event_is_runtime_report(const struct event *event)
{
    return event->kind == EVENT_GC_PAUSE || event->kind == EVENT_EXCEPTIONS;
}

/* All other events become samples in the recording. */
static inline bool event_changes_state(const struct event *event)
{
    return event->kind >= EVENT_MAPPING;
}

struct event_sink {
    void (*on_event)(struct event_sink *sink, const struct event *event);
};

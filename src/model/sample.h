/* Samples as a recording holds them. Recordings store the enums' numbers, so add values only at
 * the end. The structs borrow their strings. */
#pragma once

#include "model/wait.h"

/* Why the walk of a stack ended. All but the first mean that its outer frames are missing. */
enum stack_end {
    STACK_WHOLE = 0,
    STACK_CUT_OTHER = 1, /* also stands for causes that only a later release knows */
    STACK_CUT_FRAME_LIMIT = 2,
    STACK_CUT_COPY_LIMIT = 3,
    STACK_CUT_UNREADABLE = 4,
    STACK_CUT_NO_UNWIND_INFO = 5,
    STACK_CUT_BAD_UNWIND_INFO = 6,
    STACK_CUT_NO_MAPPING = 7,
    STACK_CUT_NO_FILE = 8,
    STACK_CUT_SWITCHED = 9,
    STACK_CUT_SYSTEM_WALK = 10,
    STACK_CUT_NO_STACK = 11,
    STACK_CUT_REPLACED = 12,
    STACK_CUT_LOST_KEY = 13,
    STACK_CUT_PRECISE = 14,
    STACK_CUT_LOST_MAPPINGS = 15,
    STACK_CUT_BUDGET = 16,
    STACK_CUT_RUNTIME_FRAMES = 17,
    STACK_END_COUNT,
};

/* A stable word for scripts, such as "frame_limit", and a phrase for people. */
const char *stack_end_key(enum stack_end end);
const char *stack_end_text(enum stack_end end);

enum sample_kind {
    SAMPLE_CPU = 0,
    SAMPLE_WAIT = 1,
    SAMPLE_CALL = 2,    /* its stack is the callee and the caller, and its weight a count */
    SAMPLE_EVENT = 3,   /* its weight is a count */
    SAMPLE_RUNNING = 4, /* the thread's exact time on a CPU since its last such sample; no stack */
    SAMPLE_DISK_REQUEST = 5, /* its thread need not have waited for it */
    /* The thread's CPU time as the system counted it, over a stretch that begins at the sample's
     * time. It has no stack, and its weight may be 0. If the thread waited for a CPU meanwhile,
     * `off_cpu.ready` is that time, and `wait.length` the stretch's length. */
    SAMPLE_CPU_CLOCK = 7,
    /* What the thread was doing at the recording's end, with the details of a wait. It lasts for
     * as long as that is known to have been so, and weighs at least 1. */
    SAMPLE_THREAD_STATE = 8,
    /* A runtime stopped its process for a garbage collection. It has no stack, its thread has the
     * id 0, and its flags are enum gc_flag. `wait.length` is the time that it spans. */
    SAMPLE_GC_PAUSE = 9,
    SAMPLE_EXCEPTIONS = 10, /* its weight is how many were thrown; its thread may have the id 0 */
    SAMPLE_KIND_COUNT,
};

static inline bool sample_kind_has_wait(enum sample_kind kind)
{
    return kind == SAMPLE_WAIT || kind == SAMPLE_DISK_REQUEST || kind == SAMPLE_THREAD_STATE;
}

/* A thread under one name. After a rename or an exec, the same ids return as another thread. */
struct thread {
    uint32_t pid;
    uint32_t tid;
    const char *name;
    const char *process_name;
};

/* What follows the process's name in a thread's name such as "postgres: walwriter", or NULL. */
const char *thread_role(const struct thread *thread);

/* The thread that ended a wait. For a lock, that is the one that held it. */
struct waker {
    uint32_t thread; /* 0 if unknown, or if an interrupt did it */
    uint32_t stack;  /* 0 for a thread outside the target */
    enum stack_end end;
};

/* Nanoseconds, exact, where the weights of waits are estimates. Zeroed if the engine lacks them. */
struct off_cpu {
    uint64_t ready;
    uint64_t blocked;
    uint64_t missed_events; /* the switches and wakeups that the engine knows it did not see */
};

struct sample {
    /* Nanoseconds since the recording began; stored to the microsecond. For what lasts, its start.
     */
    uint64_t time;
    uint64_t weight; /* nanoseconds */
    uint32_t thread; /* its number in the recording */
    uint32_t stack;  /* the number of its leaf's node in the recording, or 0 for no frames */
    enum sample_kind kind;
    enum stack_end end;
    /* Of a wait or a disk request: */
    struct wait wait;
    struct waker waker;
    /* A stack of one frame, which is the wait's address within a module and is named after the
     * variable there. 0 if it lies in none. */
    uint32_t variable;
    struct off_cpu off_cpu; /* of SAMPLE_RUNNING, over the same stretch */
    unsigned flags;         /* their meaning goes by the kind: of a call or an event */
    const char *event;      /* the name of SAMPLE_EVENT's event; otherwise NULL */
    const char *label;      /* a GC pause's kind and cause, or the type of exceptions; or NULL */
    uint32_t pause_count;   /* of SAMPLE_GC_PAUSE: how many its weight is the total of */
    uint64_t explained;     /* of SAMPLE_CPU_CLOCK: the weight of the stretch's samples */
};

/* The flags of SAMPLE_CPU. */
enum {
    CPU_IS_UNSAMPLED = 1, /* it adds time, and is not to be counted as a sample */
    /* The thread has missed ticks since its last sample, but did not block. Only bpf sets it. */
    CPU_FOLLOWS_PREEMPTION = 2,
};

/* Every analysis records these, and they are not counted as samples. */
static inline bool sample_is_runtime_report(const struct sample *sample)
{
    return sample->kind == SAMPLE_GC_PAUSE || sample->kind == SAMPLE_EXCEPTIONS;
}

static inline bool sample_is_unsampled(const struct sample *sample)
{
    return sample->kind == SAMPLE_CPU && (sample->flags & CPU_IS_UNSAMPLED);
}

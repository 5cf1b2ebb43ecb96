/* What an engine reports, in the order in which it happened. An event borrows all that it points
 * to, for the one call that delivers it. Ids are those of our own PID namespace. */
#pragma once

#include "model/frame.h"
#include "model/machine.h"
#include "model/sample.h"

enum event_kind {
    EVENT_SAMPLE,
    EVENT_MAPPING,      /* the process mapped code */
    EVENT_START,        /* a thread started; a process too, if `pid` is not the parent's */
    EVENT_EXIT,         /* a thread ended */
    EVENT_EXEC,         /* the process replaced its program; its new mappings follow */
    EVENT_RENAME,       /* a thread took a new name */
    EVENT_HISTORY_LOST, /* events other than samples may be missing, up to `lost_until` */
    /* Windows has these in place of forks, execs and mappings: */
    EVENT_PROCESS, /* a process started, or was found running; any before it with that id is gone */
    EVENT_PROCESS_EXIT, /* a process ended */
    EVENT_IMAGE,        /* a PE image was mapped: into the kernel, if its module's kind says so */
    EVENT_METHOD,       /* a runtime put a method's code at these addresses */
    EVENT_UNLOAD,       /* the image or the method at these addresses is gone */
    /* Linux has put a BPF function at these addresses, or without a `method` has taken it away. */
    EVENT_KERNEL_CODE,
};

struct event_count {
    const char *event;
    uint64_t count;
    unsigned flags;
};

/* A frame that stands for no code, and becomes the leaf of a sample's stack. */
enum sample_label {
    LABEL_NONE,
    LABEL_UNSAMPLED,      /* CPU time that the system counted and no sample saw; it is at `since` */
    LABEL_CONTEXT_SWITCH, /* what waking up and going to sleep cost, beyond what ticks can see */
    LABEL_COUNT,
};

struct sample_event {
    enum sample_label label;
    const uint64_t *kernel_frames; /* already walked, leaf first */
    size_t kernel_frame_count;
    const struct registers *registers; /* of user code; NULL if the thread has none */
    struct target_memory *stack;
    /* Where the system walks user stacks, these stand in for the two above. Leaf first. */
    const uint64_t *user_frames;
    size_t user_frame_count;
    bool may_be_idle;        /* it is the idle task's, and counts only if in an interrupt */
    bool lacks_stack;        /* the system's walk, or its user half, never arrived */
    enum stack_end cut;      /* if the engine withholds the outer frames, the cause */
    uint64_t weight;         /* nanoseconds of CPU time, or 0 for one period */
    const char *thread_name; /* NULL if the engine does not know it */
    uint64_t stack_base;     /* of the main thread, which an exec moves; 0 if unknown */

    /* The event's time is when the stack was seen. What lasts began at `since`, and its weight is
     * never 0. */
    enum sample_kind kind;
    uint64_t since;
    struct wait wait;
    struct off_cpu off_cpu;
    unsigned flags;
    uint64_t explained;
    /* Each of these becomes a SAMPLE_EVENT with this stack, beside the sample itself unless that is
     * of the same kind. */
    const struct event_count *counts;
    size_t count_count;
    /* A thread that ends a wait is reported ahead of that wait, with `is_waker`. Both events carry
     * the same `wakeup`, which is not 0. A waker may be outside the target. */
    bool is_waker;
    bool is_outsider; /* the engine knows that it is */
    uint64_t wakeup;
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
    union {
        struct sample_event sample;
        struct mapping_event mapping;
        struct start_event start;
        struct process_event process;
        struct code_event code;
        const char *name; /* for an exec or a rename */
        uint64_t lost_until;
    };
};

struct event_sink {
    void (*on_event)(struct event_sink *sink, const struct event *event);
};

/* A runtime in one process: something that generates or interprets code there, and that can name
 * and unwind its frames. One thread uses it. Functions that it does not need are NULL. See
 * runtime_type.h for what is true of a runtime in every process. */
#pragma once

#include "base/log.h"
#include "model/copied_items.h"
#include "model/event.h"
#include "process/live.h"
#include "runtime/compiled_runtime.h"
#include "runtime/splice.h"
#include "symbol/jit_symbols.h"

struct runtime_session;

/* A runtime borrows all of this for its whole life. */
struct runtime_host {
    struct live_process *process;
    const char *description; /* such as "java (pid 812)" */
    struct jit_symbols *names;
    struct log *log;
    bool has_run_generated_code;
    struct runtime_session *session; /* of its type, or NULL */
    bool follows_plans;              /* the engine can */
    /* Takes what the runtime reports about its process, such as an EVENT_GC_PAUSE. Use it only in
     * `poll`, and for events without a stack also in `finish`; never during a walk. */
    struct event_sink *events;
    uint32_t pid;
    bool is_frugal; /* the collection has no end, so finer reports are not worth more polls */
    /* A compiled runtime has this, only during its `attach`. Its `process` may be NULL. */
    struct runtime_binary binary;
};

struct code_site {
    uint64_t address;            /* for a caller, the return address less one */
    const struct module *module; /* what is mapped there, or NULL */
    uint64_t offset;             /* in that module */
};

struct runtime {
    /* Unwinds the frame that was last claimed, and may give it a better token as its offset. Stacks
     * that Windows has walked do not pass through it. Its `destroy` destroys the runtime. Without a
     * `step`, the frames are unwound as any generated code is. */
    struct frame_walker walker;

    /* Whether the code is its own, and if so a token from the JIT symbol table. It is asked about
     * every frame of the process. NULL if it generates none. */
    bool (*claim)(struct runtime *runtime, const struct code_site *site, uint64_t *token);

    /* Comes before the frames of each sample. */
    void (*enter)(struct runtime *runtime, uint64_t time);

    /* Called after each batch of samples, about 20 times a second. It must not block. */
    void (*poll)(struct runtime *runtime);

    /* No more samples will come, and the process may have gone. It may wait briefly for names, and
     * must fill every token that it has reserved. */
    void (*finish)(struct runtime *runtime);

    /* `enter` sets it, if the walker is repeatable: up to that sample, no code or method has been
     * replaced since this time. */
    uint64_t same_code_since;

    bool is_urgent; /* code or names change so quickly that samples should be read sooner */

    /* The name that the thread had at the time of its sample, or NULL to keep the system's, which
     * `thread` has. It must last until the next call. Samples come in the order of their times. */
    const char *(*name_thread)(struct runtime *runtime, const struct thread *thread, uint64_t time);

    /* Takes the starts and the renames of its process's threads, where the engine reports them. */
    void (*apply)(struct runtime *runtime, const struct event *event);

    /* What the engine is to copy at each sample, or NULL. The runtime owns it. To change it later,
     * also set `has_new_plan`; the samples that are on their way then come without items. */
    const struct copy_plan *plan;
    bool has_new_plan;
    /* It can name the samples of any process that has an equal plan, and is given those of a forked
     * worker that has exited before it could be attached to. */
    bool serves_forks;

    /* What the plan gave for the sample at hand. It is set before `enter`. */
    struct copied_items copied;

    /* Adds its frames to a stack that has been unwound. It is called only if the engine follows
     * plans, and perhaps twice for a sample. */
    void (*splice)(struct runtime *runtime, const struct native_stack *stack,
                   struct splice *splice);

    /* Comes after the frames of a wait, and may tell better what the thread waited for. A lock with
     * both an address and an object, such as "GIL", is reported under that name. For a wait with
     * WAIT_UNFINISHED it may read the lock, and set the owner (see live_outer_tid) and
     * WAIT_HOLDS_LOCK. It is then called a second time, and the caller drops both unless the thread
     * stayed in its wait, or it has set WAIT_RETRIES. The event gives the thread and the copy of
     * its stack. */
    void (*describe_wait)(struct runtime *runtime, const struct event *event, struct wait *wait);

    /* Comes after the frames of a CPU sample. The address of such a named lock if the thread held
     * it, and otherwise 0. A wait for it that no thread ended gets this sample as its holder. */
    uint64_t (*held_lock)(struct runtime *runtime);
};

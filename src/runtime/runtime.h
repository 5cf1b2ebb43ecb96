/* The interface of a runtime: something that generates code in a process, and that we can ask how
 * to name and leave its frames. One thread uses it. Functions that it does not need are NULL. */
#pragma once

#include "base/log.h"
#include "process/live.h"
#include "symbol/jit_symbols.h"
#include "unwind/unwind.h"

struct clr_session;

/* A runtime borrows all of this for its whole life. */
struct runtime_host {
    struct live_process *process;
    const char *description; /* such as "java (pid 812)" */
    struct jit_symbols *names;
    struct log *log;
    bool has_run_generated_code;
    struct clr_session *clr_session;
};

struct code_site {
    uint64_t address;            /* for a caller, the return address less one */
    const struct module *module; /* what is mapped there, or NULL */
    uint64_t offset;             /* in that module */
};

struct runtime {
    /* Leaves the frame that was last claimed, and may give it a better token as its offset. Stacks
     * that Windows has walked do not pass through it. Its `destroy` destroys the runtime. */
    struct frame_walker walker;

    /* Whether the code is its own, and if so a token from the name book. It is asked about every
     * frame of the process. */
    bool (*claim)(struct runtime *runtime, const struct code_site *site, uint64_t *token);

    /* Comes before the frames of each sample. It returns the thread's name, which must last until
     * its next call, or NULL to keep the system's. */
    const char *(*enter)(struct runtime *runtime, uint32_t tid, uint64_t time);

    /* Called after each batch of samples, about 20 times a second. It must not block. */
    void (*poll)(struct runtime *runtime);

    /* No more samples will come, and the process may have gone. It may wait briefly for names, and
     * must fill every token that it has reserved. */
    void (*finish)(struct runtime *runtime);

    bool is_urgent; /* for now, its code goes so soon that batches should be small */
};

struct runtime_type {
    const char *title; /* such as "Java" */
    struct module module;
    /* Patterns for the file names that give it away, then NULL. */
    const char *const *libraries;
    /* Whether it is linked into the program itself, in place of those. It may be NULL. */
    bool (*is_linked_in)(struct live_process *process);

    /* Tried when a frame lies in one of those or in generated code that no earlier type claimed.
     * With neither a runtime nor an error, it is tried again later, ever more rarely. An error is
     * final, and becomes the one line that tells the user the cause and the remedy. */
    struct error *(*attach)(const struct runtime_host *host, struct runtime **runtime);
    bool attaches_early;     /* it is also tried before the process's first sample */
    bool attaching_has_cost; /* to the process, so under --system it does wait for a sample */
    bool needs_stack_bytes;  /* Windows cannot walk its frames */
};

/* The first of the type's patterns that the process has a library for, or NULL. */
const char *runtime_find_library(const struct runtime_type *type, struct live_process *process);

bool runtime_is_loaded(const struct runtime_type *type, struct live_process *process);

/* In the order in which they are asked, then NULL. */
extern const struct runtime_type *const runtime_types[];

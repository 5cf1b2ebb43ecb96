/* Knows the threads and the code of processes at the moment of the event at hand. */
#pragma once

#include "collect/modules.h"
#include "model/event.h"

struct sample_context {
    uint32_t thread;          /* in the recording */
    const char *process_name; /* it lasts until the next event */
    bool has_user_stack;      /* as registers and bytes, to be unwound */
    /* For a stack that arrived walked, or that has no user frames: */
    enum stack_end walked_end;
    size_t skipped_from; /* these frames are no part of the chain of calls */
    size_t skipped_count;
    bool is_approximate; /* the system followed frame pointers */
};

struct locator {
    /* Takes any event but a sample. */
    void (*apply)(struct locator *locator, const struct event *event);

    /* False if the sample is not the target's. The context starts zeroed, and lasts through
     * the walk of the stack, during which its thread may still change. */
    bool (*locate)(struct locator *locator, const struct event *sample,
                   struct sample_context *context);

    /* These give the module at an address of the sample that was last located, and the offset in
     * it. The first may give NULL. */
    struct loaded_module *(*find)(struct locator *locator, uint64_t address, uint64_t *offset);
    struct loaded_module *(*find_in_kernel)(struct locator *locator, uint64_t address,
                                            uint64_t *offset);

    /* The module whose variables hold the address, or NULL. It may be NULL itself. */
    struct loaded_module *(*find_data)(struct locator *locator, uint64_t address, uint64_t *offset);
};

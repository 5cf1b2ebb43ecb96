/* The stacks to export, as a tree in which each of the recording's stacks finds its call. */
#pragma once

#include "export/source.h"

enum export_detail {
    /* A call is one frame at one level of inlining, and so has an address and a line. */
    EXPORT_FRAMES = 1,
    /* The tree also has the stacks of waits that the profile does not weigh. They weigh nothing,
     * but count as samples. */
    EXPORT_WAIT_STACKS = 2,
};

/* Borrows the source. */
struct export_stacks {
    const struct export_source *source;
    struct call_tree tree;
    uint32_t *calls[2]; /* by stack: where it is whole, and where it is cut */
};

/* Initialises `stacks`, which needs export_stacks_deinit even after an error. */
MUST_CHECK struct error *export_stacks_init(struct export_stacks *stacks,
                                            const struct export_source *source, unsigned details);
void export_stacks_deinit(struct export_stacks *stacks);

/* Where a stack ends in the tree, or 0 if no sample that passes the filter has it. */
static inline uint32_t export_stacks_call(const struct export_stacks *stacks, uint32_t stack,
                                          enum stack_end end)
{
    return stacks->calls[end != STACK_WHOLE][stack];
}

/* The file and line of a call under EXPORT_FRAMES. Never NULL, though they may be unknown. */
const struct location *export_stacks_location(const struct export_stacks *stacks,
                                              const struct call *call);

/* What the export holds of one of the source's wait items. It has no samples if the wait is left
 * out. */
struct cost export_stacks_wait_cost(const struct export_source *source, size_t position);

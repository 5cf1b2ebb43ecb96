/* Interns the stacks of a recording that is being written: it puts each new frame and node into the
 * encoder, as far as the budget allows. Start from a zeroed one with an encoder. */
#pragma once

#include "model/frame.h"
#include "recording/encoder.h"
#include "recording/node_cache.h"
#include "recording/stack_budget.h"

/* Called for each new frame, so that it can be named. */
struct frame_listener {
    void (*on_new_frame)(struct frame_listener *listener, uint32_t number,
                         const struct frame *frame);
};

struct interned_stack {
    uint32_t node; /* the leaf's, for a sample */
    /* The budget let it keep only its innermost frames, or none. The sample must then end with
     * STACK_CUT_BUDGET. */
    bool is_cut;
};

struct path_step {
    struct frame frame;
    uint32_t node;
};

struct stack_tree {
    struct encoder *encoder; /* borrowed */
    struct stack_budget budget;
    uint32_t frame_count;
    struct map frames;
    ARRAY(uint64_t) offsets; /* of the frames in the map, which are the newest */
    struct node_cache nodes;
    struct map stacks;            /* by a digest of all their frames */
    ARRAY(struct path_step) path; /* the last stack, root first */
    ARRAY(uint32_t) inner_nodes;
};

void stack_tree_deinit(struct stack_tree *tree);

/* See recording_writer_add_stack and recording_writer_extend_stack. */
struct interned_stack stack_tree_add(struct stack_tree *tree, const struct frame *frames,
                                     size_t count, struct frame_listener *listener);
struct interned_stack stack_tree_extend(struct stack_tree *tree, uint32_t parent, size_t depth,
                                        const struct frame *frames, size_t count, uint32_t *nodes,
                                        struct frame_listener *listener);

/* The budget, with the encoder's latest cost. */
struct stack_budget *stack_tree_budget(struct stack_tree *tree);

/* NULL if the frame has been evicted from the cache. It lasts until the next stack is added. */
const uint64_t *stack_tree_frame_offset(const struct stack_tree *tree, uint32_t number);

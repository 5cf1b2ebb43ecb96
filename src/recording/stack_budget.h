/* Bounds the memory that a report on a recording needs, however long the recording goes on.
 *
 * The budget is told of every frame, node and sample, and estimates what they cost a report. As
 * that nears the limit, new stacks keep fewer and fewer of their innermost frames. No sample is
 * dropped. docs/file-format.md lists the stages. A zeroed budget is empty, with the usual limit. */
#pragma once

#include <stdbool.h>

#include "base/array.h"
#include "model/sample.h"

enum {
    STACK_BUDGET_SKETCH_BITS = 12,
    STACK_BUDGET_REFUSAL_SLOTS = 16 << 10,
};

struct frame_use {
    uint32_t nodes;
    uint32_t locations; /* at least 1 */
};

struct stack_budget {
    uint64_t limit;      /* bytes, or 0 for the usual */
    uint64_t table_cost; /* the owner keeps it current: the COST_ of all entries, nodes included */
    uint64_t nodes;
    uint64_t calls;                 /* the nodes, with their inlined calls spelled out */
    ARRAY(struct frame_use) frames; /* by their number less one */
    /* A HyperLogLog sketch of the keys by which a report groups samples. */
    uint8_t ranks[1 << STACK_BUDGET_SKETCH_BITS];
    double saturation; /* the sum of 1 - 2^-rank */
    double group_bytes;
    bool merges_threads; /* a report adds up the CPU samples of a stack, whatever their thread */
    uint64_t final_end;  /* 0 before the final stage, and then the bytes at which its tables end */
    uint32_t *refusals;  /* the digests of some stacks that were cut */
};

/* What may be done for a stack at present. */
struct stack_allowance {
    size_t new_nodes;   /* a stack that needs more than these is cut */
    size_t kept_frames; /* of a stack that is cut */
    bool adds_cut;      /* if not, a cut stack keeps its frames only if they have nodes already */
    bool is_final;      /* what is evicted from a cache now could not be written again */
    bool cuts_known;    /* even a stack that needs no new node is cut */
};

void stack_budget_deinit(struct stack_budget *budget);

void stack_budget_set_analysis(struct stack_budget *budget, const char *analysis);

/* Frames are numbered from 1, in the order of these calls. */
void stack_budget_add_frame(struct stack_budget *budget);
void stack_budget_add_node(struct stack_budget *budget, uint32_t frame);
void stack_budget_add_sample(struct stack_budget *budget, const struct sample *sample);

/* A frame's inlined calls multiply all its nodes. Returns how many of its locations fit, which is
 * at least one, and counts those. */
uint32_t stack_budget_name_frame(struct stack_budget *budget, uint32_t frame, uint32_t locations);

/* 1 for frame 0, which stands for one that has no number yet. */
static inline uint32_t stack_budget_locations(const struct stack_budget *budget, uint32_t frame)
{
    return frame ? budget->frames.items[frame - 1].locations : 1;
}

/* For a stack whose new nodes would add that many calls. */
struct stack_allowance stack_budget_allowance(struct stack_budget *budget, uint64_t calls);

/* For a stack that its allowance would cut. True if it was cut before and still fits, so that the
 * stacks which a service repeats stay whole. */
bool stack_budget_admits_repeat(struct stack_budget *budget, uint64_t digest, uint64_t calls);

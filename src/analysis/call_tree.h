/* The samples' stacks merged into one tree of functions, with inlined calls spelled out.
 *
 * The calls lie in the order of a depth-first walk that takes the costliest callee first. So a
 * subtree is a run of them, and no pass over the tree needs recursion. Call 0 is the root. */
#pragma once

#include "analysis/catalog.h"
#include "analysis/filter.h"
#include "analysis/table/group_by.h"

/* A tree can have tens of millions of these, so each is packed into 20 bytes. */
struct call {
    uint32_t parent;
    uint32_t size; /* of its subtree, itself included */
    uint32_t function : 24;
    uint32_t kinds : 8; /* a bit for each code_kind that it ran as */
    /* These two are under the filter's splits_frames; the frame is 0 otherwise, and for a label: */
    uint32_t frame : 24;
    uint32_t level : 7; /* of inlining: 0 for the function that holds the frame's code */
    uint32_t inlined : 1;
    /* A call that only leads to one callee has that one's total, and shares its entry. */
    uint32_t costs : 31;
    uint32_t owns_costs : 1;
};

struct call_costs {
    struct cost self;
    struct cost total;
};

/* Where the stack of one group of samples ends. */
struct call_leaf {
    struct cost cost;
    const struct location *location; /* of the last function shown; NULL if that has no name */
    uint32_t thread;
    uint32_t call; /* never the root */
};

struct call_tree {
    ARRAY(struct call) calls;
    ARRAY(struct call_costs) costs; /* entry 0 is zero */
    ARRAY(struct call_leaf) leaves; /* one for each of the groups, in their order */
    bool hides_interpreter;         /* some frames of one are left out */
};

/* Initialises `tree`, which needs call_tree_deinit even after an error. */
MUST_CHECK struct error *call_tree_init(struct call_tree *tree, const struct recording *recording,
                                        const struct catalog *catalog, const sample_groups *groups,
                                        const struct filter *filter);
void call_tree_deinit(struct call_tree *tree);

static inline struct cost call_tree_self(const struct call_tree *tree, const struct call *call)
{
    return tree->costs.items[call->owns_costs ? call->costs : 0].self;
}

static inline struct cost call_tree_total(const struct call_tree *tree, const struct call *call)
{
    return tree->costs.items[call->costs].total;
}

/* Given a key below `key_count` for each call, returns for each key the cost of the samples whose
 * stack holds it, however often. The caller frees the result. */
NEVER_NULL struct cost *call_tree_totals(const struct call_tree *tree, const uint32_t *keys,
                                         size_t key_count);

struct call_row {
    struct cost total;
    uint32_t depth; /* 0 for a callee of the root */
    uint32_t call;
};

typedef ARRAY(struct call_row) call_rows;

/* At most that many calls besides the root, which form a tree, in the order of the whole one. */
call_rows call_tree_costliest(const struct call_tree *tree, size_t limit);

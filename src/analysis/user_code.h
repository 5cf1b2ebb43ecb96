/* Charges CPU time to the user's own functions: each gets its own time, and that of the libraries,
 * the runtime and the kernel below it. Unlike wait_stacks.h it keeps nothing for each node, so it
 * suits any number of stacks. */
#pragma once

#include "analysis/profile.h"

struct user_function {
    uint32_t function;
    bool is_users; /* otherwise it is the leaf of stacks that have none of the user's code */
    struct cost cost;
    uint64_t self; /* the part of the weight in which it is the leaf */
    /* The leaf that has most of the rest, and its weight. */
    uint32_t main_leaf;
    uint64_t in_main_leaf;
};

/* Whether the main leaf has enough of the function's time to be named beside it. */
static inline bool user_function_has_note(const struct user_function *row)
{
    return row->in_main_leaf && row->in_main_leaf >= row->cost.weight / 4;
}

typedef ARRAY(struct user_function) user_functions;

/* The costliest first. The profile has its tree. The caller frees the array. */
user_functions user_code_of(const struct profile *profile);

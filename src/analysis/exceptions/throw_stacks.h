/* Reads from a stack whether its thread was handling an exception, and for which of the user's
 * functions. It borrows the profile. */
#pragma once

#include "analysis/exceptions/throw_rules.h"
#include "analysis/profile.h"

/* The functions are numbers in the catalog, and 0 for none. */
struct throw_stack {
    uint32_t site; /* the user's innermost function above the throwing code, or else its caller */
    uint32_t call; /* the library's function that `site` called, if that is what throws */
    uint32_t constructor; /* whose name gives the type */
    uint32_t handler;     /* the nearest function that some sample shows catching */
    enum throw_step step;
};

struct throw_stacks {
    const struct profile *profile;
    struct throw_facts *functions;
    bool *is_marked; /* by node: its stack has a function that may be throwing code; or NULL */
    ARRAY(struct throw_call) path;
};

/* It learns from all of the table's CPU samples, whatever the filter. */
void throw_stacks_init(struct throw_stacks *stacks, const struct profile *profile);
void throw_stacks_deinit(struct throw_stacks *stacks);

/* The site is 0 if the stack is at other work. */
struct throw_stack throw_stacks_read(struct throw_stacks *stacks, uint32_t stack);

/* Gives the functions of two recordings one set of numbers, though they may be of two builds. It
 * borrows from both profiles. */
#pragma once

#include "analysis/diff/batches.h"

/* Its first numbers are the catalog's labels. */
struct diff_function {
    const char *name;
    const struct catalog_module *module; /* AFTER's, if it has the function */
    bool is_whole_module;                /* all of a module's code that cannot be matched */
};

struct diff_match {
    ARRAY(struct diff_function) functions;
    uint32_t *numbers[DIFF_SIDES]; /* by the catalog's */
    /* Modules that one recording has names for and the other lacks them. Each counts as one
     * function. */
    ARRAY(const char *) half_named;
    struct intern_table strings;
};

void diff_match_init(struct diff_match *match, const struct profile *const profiles[DIFF_SIDES]);
void diff_match_deinit(struct diff_match *match);

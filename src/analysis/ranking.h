/* A profile's cost by function, module, thread or source line, the costliest first.
 *
 * Self is the cost of the samples that end somewhere, and total of those that pass through it, each
 * counted once. The caller frees each array, whose rows borrow from the profile. */
#pragma once

#include "analysis/profile.h"

struct function_row {
    const struct function *function;
    uint32_t number;
    struct cost self;
    struct cost total;
    uint8_t kinds; /* as a call's */
};

struct module_row {
    const struct catalog_module *module;
    struct cost self;
    struct cost total;
};

struct thread_row {
    const struct thread *thread;
    struct cost cost;
    uint64_t counted; /* its CPU time by the system's count, or 0 if that is not known */
    uint64_t ready;   /* likewise, its time waiting for a CPU */
};

struct line_row {
    const struct function *function;
    const char *file; /* "" if unknown */
    uint32_t line;    /* 0 if unknown */
    struct cost self;
};

typedef ARRAY(struct function_row) function_rows;
typedef ARRAY(struct module_row) module_rows;
typedef ARRAY(struct thread_row) thread_rows;
typedef ARRAY(struct line_row) line_rows;

function_rows ranking_of_functions(const struct profile *profile);
module_rows ranking_of_modules(const struct profile *profile);
thread_rows ranking_of_threads(const struct profile *profile);
line_rows ranking_of_lines(const struct profile *profile);

/* Indexed like the catalog's functions. */
NEVER_NULL struct cost *ranking_self_by_function(const struct profile *profile);

/* How many of the rows, which are the first ones, have samples of their own. */
size_t ranking_count_hot(const function_rows *rows);

/* What exceptions cost: the time of throwing, unwinding and catching by the user's function, and
 * the counts that runtimes gave. It borrows the profile and the waits. */
#pragma once

#include "analysis/exceptions/throw_rules.h"
#include "analysis/waits/waits.h"

/* The function that has the most of a row's time in some role, or 0. */
struct exception_choice {
    uint32_t function;
    uint64_t weight;
};

struct exception_row {
    uint32_t function;
    struct cost cost;
    uint64_t waited; /* for locks, such as the unwinder's */
    uint64_t by_step[THROW_STEP_COUNT];
    /* See struct throw_stack: */
    struct exception_choice call;
    struct exception_choice constructor;
    struct exception_choice handler;
};

struct exception_type {
    const char *name;
    uint64_t count;
};

struct exceptions {
    ARRAY(struct exception_row) rows; /* the costliest first */
    struct cost cost;
    uint64_t waited;
    wait_list waits; /* those that make up `waited` */
    /* What runtimes counted. A filter that leaves out part of a process leaves out its count. */
    uint64_t count;
    bool is_all_counted; /* every process that was sampled throwing has a count */
    /* The commonest first. Those of no known type are left out. */
    ARRAY(struct exception_type) types;
};

/* The profile weighs CPU time. `waits` may be NULL, and so may `skipped`, which says by an item's
 * position which of them to leave out. */
void exceptions_init(struct exceptions *exceptions, const struct profile *profile,
                     const struct waits *waits, const bool *skipped);
void exceptions_deinit(struct exceptions *exceptions);

/* The step that has most of the row's time. */
enum throw_step exception_row_step(const struct exception_row *row);

/* The type that was sampled most often in its constructor, or NULL. The caller frees it. */
char *exception_row_type(const struct exception_row *row, const struct catalog *catalog);

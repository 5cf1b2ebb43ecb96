/* The samples that pass a filter. */
#pragma once

#include "analysis/catalog.h"
#include "analysis/table/sample_table.h"

/* The samples among which the filter's patterns must find a match. */
enum selection_scope {
    SELECT_WEIGHED_METRIC,
    SELECT_ANY_METRIC,
    SELECT_WITH_REPORTS, /* and what runtimes report, which other consumers do not show */
};

struct selection {
    sample_groups groups; /* those of the table's weighed metric that pass */
    bool *threads;        /* by number, as are the stacks: those that pass */
    bool *stacks;
    bool *modules;   /* by number: those that the filter names; NULL if it names none */
    bool *functions; /* by number: those that the filter names, or all if it names none */
};

/* It is an error if no sample in the scope passes. Initialises `selection`, which needs
 * selection_deinit even then. */
MUST_CHECK struct error *selection_init(struct selection *selection,
                                        const struct sample_table *table,
                                        const struct catalog *catalog, const struct filter *filter,
                                        enum selection_scope scope, struct log *log);
void selection_deinit(struct selection *selection);

static inline bool selection_keeps(const struct selection *selection, uint32_t thread,
                                   uint32_t stack)
{
    return selection->threads[thread] && selection->stacks[stack];
}

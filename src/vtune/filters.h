/* -filter and -time-filter. */
#pragma once

#include "vtune/dataset.h"
#include "vtune/grammar.h"

/* Adds the line's ranges to the filter. They count the pauses, which a recording's times do not. */
MUST_CHECK struct error *vtune_filter_times(const struct vtune_line *line, struct filter *filter);

/* Removes the measurements that the line does not keep. Unlike our own filters, these look only at
 * the function in which a stack ends. */
MUST_CHECK struct error *vtune_filter_measurements(const struct vtune_line *line,
                                                   struct dataset *dataset);

/* Time that only went to another name: that of a function which was renamed, or which one build
 * inlined without a trace. */
#pragma once

#include "analysis/diff/significance.h"

/* For each function that only one recording has, the nearest of its callers that both have, by the
 * greater part of its time; otherwise FUNCTION_ROOT. The caller frees the result. */
NEVER_NULL uint32_t *diff_moves_shared_callers(const struct diff_significance *test);

/* Sets the `new_numbers` of diff_tree_init for such functions, and returns whether it found any. */
bool diff_moves_find(const struct diff_significance *test, uint32_t *new_numbers);

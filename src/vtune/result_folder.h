/* The folder that -result-dir names. In its last part a run of `@` stands for a number, and `{at}`
 * for the analysis. The caller frees each path. */
#pragma once

#include "vtune/grammar.h"

/* Makes the folder of a new collection, with the next free number, or takes one that is there and
 * holds no result. `is_new` tells which. */
MUST_CHECK struct error *result_folder_create(const struct vtune_line *line, const char *analysis,
                                              char **folder, bool *is_new);

/* The one with the highest number, where the name has one. */
MUST_CHECK struct error *result_folder_find(const struct vtune_line *line, char **folder);

/* Where the folder's running collection listens for commands. */
NEVER_NULL char *result_folder_channel(const char *folder);

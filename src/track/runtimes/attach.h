/* Finds the runtimes of a process, and says why if one cannot be read. */
#pragma once

#include "track/runtimes/state.h"

NEVER_NULL struct process_runtimes *attach_find_or_add_state(struct runtimes *self, uint32_t pid,
                                                             const char *name);

/* Tries each type that attaches before its process's first sample. */
void attach_early(struct runtimes *self, uint32_t pid);

/* Tries one type, unless its last try was too recent. `is_hinted` says that a frame lies in one of
 * its libraries. True if the snapshot's process has that runtime now. */
bool attach_for_sample(struct runtimes *self, struct snapshot *snapshot, size_t type,
                       bool is_hinted);

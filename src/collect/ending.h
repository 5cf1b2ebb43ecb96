/* Decides when a collection ends, and says why. */
#pragma once

#include "collect/collection.h"

/* Fails if a recording would not fit into the memory or the descriptors that are left. */
MUST_CHECK struct error *ending_check_room(const struct collection *self, uint64_t memory);

enum ending ending_find(struct collection *self);

/* Logs why the collection has ended, and what it lost. */
void ending_log(struct collection *self);

/* Why the recording is not what was asked for, or NULL. */
MUST_CHECK struct error *ending_explain_shortfall(struct collection *self);

/* For a dump that found no thread. */
MUST_CHECK struct error *ending_explain_no_threads(const struct collection *self);

/* Hands the runtimes' copy plans to the engine. */
#pragma once

#include "track/runtimes/state.h"

/* Gives the engine the plans of all of the process's runtimes, as one. */
void plans_publish(struct runtimes *self, struct process_runtimes *state);

/* For a runtime whose plan the engine has not taken. A server's workers would each say the same, so
 * it warns once for a type of runtime. */
void plans_warn_of_missing(struct runtimes *self, const struct process_runtimes *state,
                           size_t type);

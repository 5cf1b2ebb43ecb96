/* The checks of `stackout doctor`, each of which adds what it finds. An error means that the check
 * itself could not be made. */
#pragma once

#include "capture/source.h"
#include "doctor/findings.h"
#include "symbol/search.h"

/* The system's settings, the hypervisor, and this engine or all. `best` becomes the first that
 * passes, or NULL. */
MUST_CHECK struct error *doctor_check_machine(const struct engine *only, struct findings *findings,
                                              const struct engine **best);

/* Records the target for a second, with this engine or the best. */
MUST_CHECK struct error *doctor_check_target(const struct target_request *request,
                                             const struct engine *engine,
                                             struct symbol_search search, struct findings *findings,
                                             bool *is_recorded);

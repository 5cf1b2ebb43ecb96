/* Checks whether a running target can be profiled, and how good its stacks and names are. */
#pragma once

#include "collect/collect.h"
#include "doctor/checks.h"

/* Records the target for a second with those options. An error means that the check could not be
 * made. */
MUST_CHECK struct error *doctor_check_target(const struct target_request *request,
                                             struct collect_options options, struct checks *checks,
                                             bool *is_recorded);

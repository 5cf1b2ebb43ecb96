/* Checks whether this machine can be profiled. */
#pragma once

#include "capture/source.h"
#include "doctor/checks.h"

/* Checks the system's settings, the hypervisor, and this engine or all. `best` becomes the first
 * that passes, or NULL. An error means that a check could not be made. */
MUST_CHECK struct error *doctor_check_machine(const struct engine *only, struct checks *checks,
                                              const struct engine **best);

/* The first part of that: privileges and settings. Each OS implements it. */
void machine_check_settings(struct checks *checks);

/* The scenarios that need no recording. */
#pragma once

#include "doctor/scenarios.h"

/* Kills a process that has a trace session, and waits for its cleanup process to stop that. */
struct error *check_cleanup(const struct scenario *scenario, const struct engine *engine,
                            struct self_test *test);

/* Likewise for a process that holds a thread of ours, which must then run again. */
struct error *check_resumption(const struct scenario *scenario, const struct engine *engine,
                               struct self_test *test);

/* Whether lsass.exe and the System process are known for what they are. */
struct error *check_barriers(const struct scenario *scenario, const struct engine *engine,
                             struct self_test *test);

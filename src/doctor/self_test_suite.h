/* stackout doctor --self-test: runs each engine's basic test and scenarios, and reports on each. */
#pragma once

#include "capture/source.h"

/* Takes whole lines of the report, as soon as each test ends. */
typedef void self_test_output(const char *text);

/* Tests them all if `only` is NULL, and runs every part if `part` is. Fails if one gives wrong
 * results, or none passes. */
MUST_CHECK struct error *doctor_self_test(const struct engine *only, const char *part,
                                          self_test_output *output);

NEVER_NULL struct error *doctor_no_engine(const struct engine *only);

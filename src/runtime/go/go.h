/* Go 1.18 and later. Its names and unwind rules come from each binary, and a process has only a
 * copy plan and its GC pauses. */
#pragma once

#include "runtime/runtime_type.h"

extern const struct runtime_type go_type;

/* Any runtime that lists its code in a perf map or a jitdump file. That gives only names, so
 * runtime/generated/walker.h unwinds its frames. */
#pragma once

#include "runtime/runtime_type.h"

extern const struct runtime_type perfmap_type;

/* The type's `is_linked_in` and `attach`. */
bool perfmap_is_written(struct live_process *process);
MUST_CHECK struct error *perfmap_attach(const struct runtime_host *host, struct runtime **runtime);

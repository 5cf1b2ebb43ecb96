/* Finds and caches the rule for an address in generated code, where the frame may be half built.
 * The JVM itself only ever walks frames that are complete. */
#pragma once

#include "arch/hotspot_frames.h"
#include "runtime/hotspot/code_cache.h"

/* For the next instruction to run in a blob. The blob keeps the answer. */
struct java_rule unwind_rules_for_blob(const struct vm *vm, struct blob *blob, uint64_t address,
                                       bool interrupted);

/* Known only between the removal of an interpreted frame and the jump to its caller. */
struct java_rule unwind_rules_for_interpreter(const struct vm *vm, struct map *cache,
                                              uint64_t address);

/* What each stack of a recording has to do with a collector, by the runtimes' struct gc_code. */
#pragma once

#include "analysis/profile.h"

enum gc_role {
    GC_ROLE_WORKER = 1 << 0,
    GC_ROLE_ASSIST = 1 << 1,
    GC_ROLE_ALLOCATOR = 1 << 2,
    GC_ROLE_STALL = 1 << 3,
    GC_ROLE_SAFEPOINT = 1 << 4,
    GC_ROLE_MANAGED = 1 << 5, /* it has a method of a runtime that is a library of its own */
    /* Below the innermost of those lies code of that library which has no name. */
    GC_ROLE_UNNAMED = 1 << 6,
};

/* Those that a function has by its name. */
uint8_t gc_stacks_roles_of(const struct function *function);

/* The roles of each stack node, with those of its callers. The caller frees them. */
NEVER_NULL uint8_t *gc_stacks_read(const struct profile *profile);

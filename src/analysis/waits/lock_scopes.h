/* Tells from stacks whether a thread waited while it held a lock. Waits for the lock show where it
 * is taken, and their wakers where it is released. A stack lies in the lock's scope if it comes
 * between the two in the order of the code. Start from the first field. */
#pragma once

#include "analysis/waits/waits.h"

enum lock_scope {
    SCOPE_UNKNOWN = 1,
    SCOPE_INSIDE,
    SCOPE_OUTSIDE, /* only line numbers prove this */
};

struct lock_scopes {
    const struct waits *waits;
    struct lock_sites *sites; /* by lock; NULL until they are needed */
    struct map acquisitions; /* (lock, the stack of a release) -> that of the acquisition, plus 1 */
    struct map answers;
    ARRAY(struct code_position) paths[2];
    size_t steps; /* through frames so far, which are bounded */
};

/* Where the stack lies, for the thread that ended `wait`. */
enum lock_scope lock_scopes_find(struct lock_scopes *scopes, const struct wait_item *wait,
                                 uint32_t stack);

void lock_scopes_deinit(struct lock_scopes *scopes);

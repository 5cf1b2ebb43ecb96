/* Tells locks apart, and names them: by their variable, file or address, or else by the function
 * that waited. Start from `{.waits = ...}`, to whose locks it adds. */
#pragma once

#include "analysis/waits/wait_rules.h"
#include "analysis/waits/waits.h"

struct wait_locks {
    struct waits *waits;
    struct intern_table identities;
    struct map members; /* (a variable's function, 0) -> how many locks lie in it */
    ARRAY(struct member_lock) in_variables;
};

/* `rule` decided the item's kind, and may be NULL. */
uint32_t wait_locks_number(struct wait_locks *locks, const struct wait_item *item,
                           const struct wait_rule *rule);

/* Adds their offsets to the names of locks that share a variable. */
void wait_locks_finish(struct wait_locks *locks);
void wait_locks_deinit(struct wait_locks *locks);

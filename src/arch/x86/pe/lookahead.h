/* Finds a rule without tables, by emulating the code from an address to a return. Unlike
 * sysv/inference.c it cannot rely on the stack's alignment, and a callee may drop its arguments. */
#pragma once

#include "arch/pe_rules.h"

/* The least certain thing that lay on the way. */
enum lookahead_result {
    LOOKAHEAD_NO_CALLS,
    LOOKAHEAD_KNOWN_CALLS,
    /* A 32-bit callee may drop its arguments. These were taken to drop none, so the return address
     * may lie higher than the rule says. */
    LOOKAHEAD_UNKNOWN_CALLS,
    LOOKAHEAD_FAILED,
};

/* `address` is that of the next instruction to run. It uses no frame data. */
enum lookahead_result lookahead_find_rule(struct pe_rules *rules, uint64_t address,
                                          bool interrupted, struct rule *rule);

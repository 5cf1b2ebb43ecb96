/* Control flow in a method that HotSpot has compiled. A call of the runtime that cannot stop at a
 * safepoint has no debug information, and often lies out of line, among the slow paths of unrelated
 * code. These searches find the code that it belongs to. */
#pragma once

#include "arch/code.h"
#include "base/array.h"

/* Its owner embeds it. */
struct java_body {
    struct code *code;
    uint64_t start;
    uint64_t end;
    /* Whether the target of a call is a stub that enters a monitor. */
    bool (*enters_monitor)(struct java_body *body, uint64_t target);
};

typedef ARRAY(uint64_t) return_address_list;

/* False unless the call that returns to the address exits a monitor. If it does, this appends the
 * calls that may have entered that monitor. There are none if the interpreter entered it, or if
 * the exit is in an exception handler. */
bool java_find_monitor_entries(struct java_body *body, uint64_t return_address,
                               return_address_list *entries);

enum java_flow {
    JAVA_FLOW_REACHES,
    JAVA_FLOW_JUMPS, /* to `*target` */
    JAVA_FLOW_ENDS,  /* in a return, or in a way that cannot be followed */
};

/* What becomes of the code from `address` on, before `limit`, if it takes no conditional branch. */
enum java_flow java_follow_flow(const struct java_body *body, uint64_t address, uint64_t limit,
                                uint64_t *target);

/* A rule that classifies the waits below the functions that it names. */
#pragma once

#include "model/wait.h"

enum wait_rule_flag {
    /* It overrides a rule that matched further out on the stack. Otherwise the outermost wins. */
    RULE_INNER = 1 << 0,
    /* It applies to all that the function calls, even through the user's code. */
    RULE_STICKS = 1 << 1,
    /* A primitive of the system, on which a runtime may have built any kind of wait. */
    RULE_PRIMITIVE = 1 << 2,
    /* It does not apply if the engine reported a lock. */
    RULE_KEEPS_LOCK = 1 << 3,
    /* The address is private to the waiter, so the lock is identified by its call site. */
    RULE_BY_SITE = 1 << 4,
    /* The address is one of two futex words inside a read-write lock of glibc. */
    RULE_READ_WRITE = 1 << 5,
    /* A thread of a pool waits for work. */
    RULE_POOL = 1 << 6,
    /* It waits for a connection. */
    RULE_LISTENS = 1 << 7,
    /* It waits for another thread to end. */
    RULE_JOINS = 1 << 8,
    /* It waits for others to finish something, as at a future or a barrier, and never for work. */
    RULE_AWAITS = 1 << 9,
    /* The runtime's library builds other waits on it, so it applies only if that has frames. */
    RULE_NEEDS_METHODS = 1 << 10,
    /* It takes a lock on its way, so a rule for a lock further in overrides it. */
    RULE_MAY_LOCK = 1 << 11,
    /* A release hands the lock to a waiter, so no other thread can take it first. */
    RULE_GRANTS = 1 << 14,
    /* It takes a read-write lock for writing. */
    RULE_AWAITS_READERS = 1 << 15,
};

/* A list of rules ends with a zeroed one. A function takes the first rule that names it. */
struct wait_rule {
    const char *functions; /* patterns, separated by spaces */
    enum wait_kind kind;   /* WAIT_OTHER leaves the kind to the engine */
    unsigned flags;
    const char *noun;    /* of an unnamed lock, as "monitor"; or of the call, as "Task.Result" */
    const char *modules; /* patterns too; NULL for any */
};

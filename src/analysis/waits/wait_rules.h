/* What the name of a function says about the waits below it. The kernel sees only a futex or an
 * event, where the caller meant a lock, a sleep or a pool without work. */
#pragma once

#include "analysis/catalog.h"
#include "model/wait.h"

enum wait_rule_flag {
    /* It replaces a rule further out. Otherwise the outermost decides. */
    RULE_INNER = 1 << 0,
    /* It holds for all that it calls, even through the user's code. */
    RULE_STICKS = 1 << 1,
    /* A primitive of the system, on which a runtime may have built anything. */
    RULE_PRIMITIVE = 1 << 2,
    /* The engine is right if it saw a lock. */
    RULE_KEEPS_LOCK = 1 << 3,
    /* The address is the waiter's own, and says nothing about the lock. */
    RULE_BY_SITE = 1 << 4,
    /* The address is one of two words inside a read-write lock of glibc. */
    RULE_READ_WRITE = 1 << 5,
    /* A thread of a pool waits for work. */
    RULE_POOL = 1 << 6,
    /* It waits for a connection, or for another thread to end. */
    RULE_LISTENS = 1 << 7,
    RULE_JOINS = 1 << 8,
    /* It waits for others to finish something, and so never for work. */
    RULE_AWAITS = 1 << 9,
};

struct wait_rule {
    const char *functions; /* patterns, apart by spaces */
    enum wait_kind kind;   /* WAIT_OTHER leaves the kind to the engine */
    unsigned flags;
    const char *noun;    /* for a lock that has no name, such as "monitor" */
    const char *modules; /* patterns too; NULL for any */
};

/* What a stripped runtime's monitor is taken for. */
extern const struct wait_rule wait_rule_of_monitors;

/* NULL if no rule names the function. */
const struct wait_rule *wait_rule_for(const struct function *function);

/* An allocator, or a language's own library that is compiled into the user's module. */
bool wait_rule_is_plumbing(const struct function *function);

/* A lambda, which is no more than the way into a thread or a task. */
bool wait_rule_is_wrapper(const struct function *function);

/* Whether a runtime gives this name to a thread that serves only the runtime. */
bool wait_rule_is_housekeeper(const char *thread_name);

/* Whether the name reads like that of a function that gets a worker its next job. */
bool wait_rule_takes_work(const struct function *function);

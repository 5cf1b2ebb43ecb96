/* Classifies waits by the functions on their stacks. The kernel sees only a futex or an event,
 * where the caller meant a lock, a sleep or a pool without work. The rules for POSIX, Windows and
 * native libraries are here, and each runtime's descriptor adds its own. */
#pragma once

#include "analysis/catalog.h"
#include "model/wait_rule.h"

/* For a method that blocks in a runtime without symbols: see `has_monitors` in runtime_type.h. */
extern const struct wait_rule wait_rule_of_monitors;

/* NULL if no rule names the function. */
const struct wait_rule *wait_rule_for(const struct function *function);

/* For a server that waits in code without names. `caller` is the innermost named function of the
 * server, `call` the library's function that waited, and `waker` the waker's `caller`, or NULL if
 * its stack is not known. NULL if they tell nothing. */
const struct wait_rule *wait_rule_for_hidden(const struct function *caller,
                                             const struct function *call,
                                             const struct function *waker);

/* An allocator, a language's own library that is compiled into the user's module, or the code
 * through which all of a server's waits go. */
bool wait_rule_is_library_code(const struct function *function);

/* A lambda, which is no more than the way into a thread or a task. */
bool wait_rule_is_wrapper(const struct function *function);

/* Every thread of Linux's own, or of a runtime, begins in these, so what follows them tells more.
 */
bool wait_rule_is_stack_root(const struct function *function);

/* Whether a runtime gives this name to a thread that serves only the runtime. */
bool wait_rule_is_internal_thread(const char *thread_name);

/* Whether the name reads like that of a function that gets a worker its next job. */
bool wait_rule_takes_work(const struct function *function);

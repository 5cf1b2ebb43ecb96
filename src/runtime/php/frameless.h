/* From PHP 8.4, some internal functions such as `trim` are called without a frame. The caller's op
 * has their index, and backtraces make the frame up from that. A zeroed table is empty. */
#pragma once

#include "runtime/php/engine.h"
#include "runtime/php/frames.h"
#include "runtime/splice.h"

struct php_frameless_function {
    char *name;
    struct interpreter_loop handler; /* its C function */
};

struct php_frameless {
    struct map by_index;
};

/* The function that the op calls, which the table owns. NULL if it is no such call. */
struct php_frameless_function *php_frameless_find(struct php_frameless *table, struct php_op op,
                                                  const struct php_engine *engine,
                                                  struct live_process *process);

void php_frameless_deinit(struct php_frameless *table);

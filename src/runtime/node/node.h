/* Node.js: the JavaScript, the builtins and the regular expressions of its V8, read from the
 * process's memory. docs/languages/node.md says how. */
#pragma once

#include "runtime/runtime_type.h"

/* The module of the code that V8 makes from no script. */
#define NODE_BUILTINS_MODULE "[v8]"
/* What the module of an installed package starts with, wherever that lies. */
#define NODE_PACKAGES "node_modules/"

struct v8_layout;
struct thread_variable;

extern const struct runtime_type node_type;
extern const char *const node_libraries[];

bool node_is_linked_in(struct live_process *process);
MUST_CHECK struct error *node_attach(const struct runtime_host *host, struct runtime **runtime);

/* For a layout that is known already. `isolate` holds each thread's current one. */
struct runtime *node_create(const struct runtime_host *host, const struct v8_layout *layout,
                            const struct thread_variable *isolate);

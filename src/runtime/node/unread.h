/* The runtimes of a Node.js whose frames cannot be read. */
#pragma once

#include "runtime/runtime.h"

/* It claims nothing, and so leaves the code to a perf map with no warning that names are missing.
 */
struct runtime *node_create_idle(void);

/* For Windows. It unwinds all generated code as V8's, and gives it no names. */
struct runtime *node_create_nameless(const struct runtime_host *host);

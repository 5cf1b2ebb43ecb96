/* CPython: the interpreter's frames, and waits for its GIL. See docs/languages/python.md. */
#pragma once

#include "runtime/python/layout.h"
#include "runtime/runtime_type.h"

extern const struct runtime_type python_type;

MUST_CHECK struct error *python_attach(const struct runtime_host *host, struct runtime **runtime);

/* For a layout that is known already. */
NEVER_NULL struct runtime *python_create(const struct runtime_host *host,
                                         const struct python_layout *layout);

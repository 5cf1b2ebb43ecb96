/* CRuby 3.1 and later, on Linux: its methods and blocks, and its waits for the GVL. */
#pragma once

#include "runtime/ruby/layout.h"
#include "runtime/runtime_type.h"
#include "runtime/thread_local.h"

extern const struct runtime_type ruby_type;

/* Patterns for the file name of the binary that holds the VM, then NULL. */
extern const char *const ruby_libraries[];

MUST_CHECK struct error *ruby_attach(const struct runtime_host *host, struct runtime **runtime);

/* What attaching finds out. */
struct ruby_binary {
    const struct ruby_layout *layout;
    struct thread_variable context; /* ruby_current_ec */
    uint64_t function;              /* the address of any of its functions */
    uint64_t landmark;              /* see symbols.h */
};

struct runtime *ruby_create(const struct runtime_host *host, const struct ruby_binary *binary);

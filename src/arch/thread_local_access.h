/* Reads from a function's instructions how it finds a thread-local variable. The models are those
 * of "ELF Handling For Thread-Local Storage", and the descriptors of -mtls-dialect=gnu2, and the
 * one of Windows. */
#pragma once

#include "arch/code.h"

enum thread_local_model {
    THREAD_LOCAL_NONE,
    THREAD_LOCAL_EXEC,         /* at `offset` from the thread pointer */
    THREAD_LOCAL_INITIAL_EXEC, /* `slot` holds a further offset from the thread pointer */
    THREAD_LOCAL_DYNAMIC,      /* `slot` holds a module's id, and a further offset in its block */
    THREAD_LOCAL_DESCRIPTOR,   /* `slot` holds a resolver and its argument */
    THREAD_LOCAL_INDEXED,      /* on Windows: `slot` holds the index of the image's block */
};

struct thread_local_access {
    enum thread_local_model model;
    uint64_t slot; /* in the global offset table, or _tls_index */
    int64_t offset;
};

/* The first thread-local word that the function loads, before any jump. It passes over the stack
 * protector's canary, and over a first jump to the function's true body.
 * Only 64-bit code is understood. */
struct thread_local_access thread_local_first_load(struct code *code, uint64_t function);

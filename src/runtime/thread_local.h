/* Finds a thread-local variable of a 64-bit binary, which need not have a symbol, and loads it in
 * a copy plan. */
#pragma once

#include "process/live.h"
#include "runtime/plan_builder.h"

struct thread_variable {
    /* The offsets of the pointers that lead from the thread pointer to its block. */
    size_t hop_count;
    int64_t hops[2];
    int64_t offset; /* in that block, or without hops from the thread pointer */
};

enum thread_local_search {
    THREAD_LOCAL_FOUND,
    THREAD_LOCAL_NOT_LOADED, /* the function loads none, as far as its code can be understood */
    THREAD_LOCAL_NOT_LINKED, /* the dynamic linker has yet to place it */
};

/* The first thread-local word that this function loads. */
enum thread_local_search thread_local_find(struct live_process *process, uint64_t function,
                                           struct thread_variable *variable);

/* The value of a key of pthread_key_create. False if there can be no such key. */
bool thread_local_of_key(struct live_process *process, uint64_t key,
                         struct thread_variable *variable);

/* a = the thread's word. It is 0 in a thread that has no block for the binary yet. */
void thread_local_load(struct copy_plan *plan, uint8_t a, const struct thread_variable *variable);

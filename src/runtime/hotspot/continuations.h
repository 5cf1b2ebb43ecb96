/* Notices that a JVM runs virtual threads, and finds out how it keeps them.
 *
 * A virtual thread is a Continuation, which runs on the stack of a carrier thread below a call of
 * Continuation.enterSpecial. When it yields, its frames are frozen: they move into StackChunk
 * objects in the heap. When it goes on, only the top ones are thawed. The outermost of those
 * returns to the return barrier, a stub that thaws the next. */
#pragma once

#include "arch/hotspot_frames.h"
#include "runtime/hotspot/references.h"

enum {
    FIRST_JDK_WITH_VIRTUAL_THREADS = 19,
};

/* Start from the first field, which it borrows. */
struct continuations {
    struct objects *objects;
    uint64_t virtual_thread_class;
    uint64_t continuation_class;
    uint64_t chunk_class;
    uint64_t enter_method;
    uint64_t yield_method;
    bool has_searched_methods;

    /* continuations_find_code sets these: */
    uint64_t enter_return; /* an address in enterSpecial, from which it is unwound */
    uint64_t yield_start;  /* of doYield */
    uint64_t yield_end;
    struct yield_exit yield_exit;

    /* And continuations_read_layout these. Most are the offsets of fields. */
    struct references references;
    uint64_t
        first_thread_slot; /* where, from its thread pointer, a thread may have its JavaThread */
    uint64_t thread_slot_count;
    uint64_t thread_continuation;
    uint64_t continuation_parent;
    uint64_t continuation_tail; /* its newest chunk */
    uint64_t chunk_parent;
    uint64_t chunk_top;       /* these three count words from the start of its stack */
    uint64_t chunk_bottom;    /* or, if `chunk_arguments` is set, the stack's size */
    uint64_t chunk_arguments; /* of its last frame, which lie beyond the bottom */
    uint64_t chunk_stack;
    uint64_t chunk_class_bits; /* as objects_class_bits gives them */
};

/* Whether the JVM has made a virtual thread. Once it has started, this takes one read. */
bool continuations_are_used(struct continuations *continuations);

/* False until the JVM has generated the code that enters and leaves a continuation. */
bool continuations_find_code(struct continuations *continuations);

static inline bool continuations_is_yield(const struct continuations *continuations,
                                          uint64_t address)
{
    return address >= continuations->yield_start && address < continuations->yield_end;
}

/* Call it once the code is found. The error says what is missing. */
MUST_CHECK struct error *continuations_read_layout(struct continuations *continuations);

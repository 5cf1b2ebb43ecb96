/* The bytes of a stack as they were at the moment of a sample. It borrows them. */
#pragma once

#include "model/target_memory.h"

struct stack_copy {
    struct target_memory memory;
    /* Pages that the thread never touched leave gaps, and a signal handler may have its own stack.
     */
    const struct stack_segment *segments;
    size_t count;
    uint64_t cut_at; /* where a limit on its size ended the copy, or 0 */
    size_t recent;   /* the segment of the last read */
};

struct stack_copy stack_copy_over(const struct stack_segment *segments, size_t count,
                                  uint64_t cut_at);

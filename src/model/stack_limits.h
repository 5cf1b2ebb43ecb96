/* The limits on how much of a stack is copied and walked. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/compiler.h"

enum {
    STACK_FRAME_CEILING = 1 << 20,  /* the most that --max-frames takes */
    STACK_COPY_CEILING = 32 << 20,  /* and --max-stack */
    STACK_PERF_CEILING = 63 * 1024, /* perf_event_header.size has 16 bits */
    STACK_USUAL_SIZE = 8 << 20,     /* _STK_LIM in include/uapi/linux/resource.h */
    /* Up to this distance, a thread's control block is taken to be the top of the stack. */
    STACK_NEAR_TOP = 1 << 20,
};

/* Those of one collection. Zeroed if they are not known. */
struct stack_limits {
    uint64_t max_frames;
    uint64_t max_stack;
    uint64_t cut_copy; /* the size of the largest copy that was too small for its walk */
};

/* How much to copy of a stack whose top is unknown, such as a coroutine's, until walks show what
 * is needed. All of it is copied even if the stack is shallow, so it is less than the limit. */
static inline size_t stack_first_copy_size(size_t max_stack)
{
    return MAX(MIN(max_stack, (size_t)STACK_NEAR_TOP), max_stack / 4);
}

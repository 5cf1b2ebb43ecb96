/* Copies the stack of a blocked thread from outside, without stopping it. A zeroed one is ready. */
#pragma once

#include "base/buffer.h"
#include "model/stack_copy.h"

struct blocked_stack {
    struct stack_copy copy; /* lasts until the next call */
    struct stack_segment segment;
    struct buffer bytes;
};

/* Copies up to `size` bytes from `pointer`. `is_whole` says that they reach the stack's top. False
 * unless the thread is blocked afterwards and still has that many switches. */
bool blocked_stack_copy(struct blocked_stack *stack, uint32_t tid, uint64_t switches,
                        uint64_t pointer, size_t size, bool is_whole);

/* The copy alone, for a caller that has its own way to tell whether the thread ran. */
bool blocked_stack_read(struct blocked_stack *stack, uint32_t tid, uint64_t pointer, size_t size,
                        bool is_whole);

void blocked_stack_deinit(struct blocked_stack *stack);

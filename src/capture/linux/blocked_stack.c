#include "capture/linux/blocked_stack.h"

#include "process/linux/proc.h"
#include "process/linux/remote_memory.h"

bool blocked_stack_read(struct blocked_stack *stack, uint32_t tid, uint64_t pointer, size_t size,
                        bool is_whole)
{
    stack->bytes.size = 0;
    ssize_t copied = remote_memory_copy(tid, pointer, buffer_extend(&stack->bytes, size), size);
    if (copied <= 0)
        return false;
    stack->segment = (struct stack_segment){pointer, (size_t)copied, stack->bytes.bytes};
    stack->copy = stack_copy_over(&stack->segment, 1,
                                  !is_whole && (size_t)copied == size ? pointer + size : 0);
    return true;
}

bool blocked_stack_copy(struct blocked_stack *stack, uint32_t tid, uint64_t switches,
                        uint64_t pointer, size_t size, bool is_whole)
{
    return switches && blocked_stack_read(stack, tid, pointer, size, is_whole) &&
           proc_blocked_switches(tid) == switches;
}

void blocked_stack_deinit(struct blocked_stack *stack)
{
    buffer_deinit(&stack->bytes);
}

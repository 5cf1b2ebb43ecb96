#include "capture/linux/blocked_stack.h"

#include <string.h>

#include "os/linux/descriptor.h"
#include "process/linux/proc.h"
#include "process/linux/remote_memory.h"

static uint64_t number_after(const char *status, const char *key)
{
    const char *at = strstr(status, key);
    return at ? strtoull(at + strlen(key), NULL, 10) : 0;
}

uint64_t blocked_stack_switches(uint32_t tid)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    if (descriptor_read_file(proc_path(tid, "status").text, &contents))
        return 0;
    const char *status = buffer_string(&contents);
    if (strstr(status, "\nState:\tR"))
        return 0;
    return number_after(status, "\nvoluntary_ctxt_switches:") +
           number_after(status, "\nnonvoluntary_ctxt_switches:");
}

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
           blocked_stack_switches(tid) == switches;
}

void blocked_stack_deinit(struct blocked_stack *stack)
{
    buffer_deinit(&stack->bytes);
}

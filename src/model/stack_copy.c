#include "model/stack_copy.h"

#include <string.h>

#include "base/compiler.h"

static struct stack_segment find_segment(struct target_memory *memory, uint64_t address)
{
    struct stack_copy *copy = CONTAINER_OF(memory, struct stack_copy, memory);
    /* A walk moves up the stack, so the search seldom goes past the next segment. */
    for (size_t tried = 0; tried < copy->count; tried++) {
        if (stack_segment_holds(&copy->segments[copy->recent], address, 1))
            return copy->segments[copy->recent];
        copy->recent = copy->recent + 1 < copy->count ? copy->recent + 1 : 0;
    }
    return (struct stack_segment){0};
}

/* The bytes may lie in adjacent segments. */
static enum memory_status read_copy(struct target_memory *memory, uint64_t address, void *into,
                                    size_t size)
{
    uint64_t cut_at = CONTAINER_OF(memory, struct stack_copy, memory)->cut_at;
    for (size_t done = 0; done < size;) {
        struct stack_segment segment = find_segment(memory, address + done);
        if (!segment.size)
            return cut_at && address + size > cut_at ? MEMORY_NOT_COPIED : MEMORY_UNREADABLE;
        size_t offset = address + done - segment.address;
        size_t length = MIN(size - done, segment.size - offset);
        memcpy((uint8_t *)into + done, segment.bytes + offset, length);
        done += length;
    }
    return MEMORY_OK;
}

struct stack_copy stack_copy_over(const struct stack_segment *segments, size_t count,
                                  uint64_t cut_at)
{
    return (struct stack_copy){
        {read_copy, .find_segment = find_segment}, segments, count, cut_at, 0};
}

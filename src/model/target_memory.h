/* A way to read the memory of a sampled thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum memory_status {
    MEMORY_OK,
    MEMORY_UNREADABLE,
    MEMORY_NOT_COPIED, /* a larger copy of the stack might have held it */
};

struct stack_segment {
    uint64_t address;
    size_t size;
    const uint8_t *bytes;
};

struct target_memory {
    enum memory_status (*read)(struct target_memory *memory, uint64_t address, void *into,
                               size_t size);
    /* The copied bytes around an address, or an empty segment. NULL for memory that is no copy. */
    struct stack_segment (*find_segment)(struct target_memory *memory, uint64_t address);
    uint64_t own_stack_top; /* if the thread is on its own stack and not a fiber's; otherwise 0 */
};

static inline bool stack_segment_holds(const struct stack_segment *segment, uint64_t address,
                                       size_t size)
{
    uint64_t offset = address - segment->address;
    return offset < segment->size && size <= segment->size - offset;
}

/* The bytes in place, or NULL unless one segment holds them all. `window` starts zeroed, and keeps
 * that segment for the next call. */
static inline const uint8_t *target_memory_view(struct target_memory *memory,
                                                struct stack_segment *window, uint64_t address,
                                                size_t size)
{
    if (!stack_segment_holds(window, address, size)) {
        if (memory->find_segment)
            *window = memory->find_segment(memory, address);
        if (!stack_segment_holds(window, address, size))
            return NULL;
    }
    return window->bytes + (address - window->address);
}

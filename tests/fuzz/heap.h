/* A process whose only memory is the input. */
#pragma once

#include "fuzz.h"
#include "process/live.h"

enum {
    HEAP_ADDRESS = 0x10000,
    PAGE = 4096,
};

struct fuzzed_heap {
    struct live_process process;
    struct cursor bytes;
};

/* Zeros fill its last page. */
static inline enum memory_status fuzz_read_heap(struct target_memory *memory, uint64_t address,
                                                void *into, size_t size)
{
    struct cursor bytes = CONTAINER_OF(memory, struct fuzzed_heap, process.memory)->bytes;
    uint64_t offset = address - HEAP_ADDRESS;
    uint64_t end = (bytes.left / PAGE + 1) * PAGE;
    if (offset > end || size > end - offset)
        return MEMORY_UNREADABLE;
    memset(into, 0, size);
    if (offset < bytes.left)
        memcpy(into, bytes.next + offset, MIN(size, bytes.left - offset));
    return MEMORY_OK;
}

static inline struct fuzzed_heap fuzz_heap(struct cursor bytes, uint8_t word_size)
{
    return (struct fuzzed_heap){{{.read = fuzz_read_heap}, .word_size = word_size}, bytes};
}

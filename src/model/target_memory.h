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

struct target_memory {
    enum memory_status (*read)(struct target_memory *memory, uint64_t address, void *into,
                               size_t size);
};

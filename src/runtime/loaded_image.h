/* Where the parts of an ELF or PE binary lie in a process, for a runtime whose variables have no
 * symbols and must be searched for. */
#pragma once

#include "process/live.h"

struct image_part {
    uint64_t start; /* a multiple of 8, as is the size */
    uint64_t size;
};

struct loaded_image {
    struct image_part all;
    struct image_part constants; /* those that hold addresses */
    struct image_part variables;
};

/* From the headers at that address. Zeroed if they cannot be read. A part that is larger than any
 * runtime's is left empty. */
struct loaded_image loaded_image_at(struct live_process *process, uint64_t headers);

/* Of the first binary whose file name matches. It must be position-independent. */
struct loaded_image loaded_image_find(struct live_process *process, const char *pattern);

/* Replaces the buffer's bytes, or leaves it empty and returns false. */
bool image_part_read(struct live_process *process, struct image_part part, struct buffer *bytes);

static inline bool image_part_holds(struct image_part part, uint64_t address)
{
    return address - part.start < part.size;
}

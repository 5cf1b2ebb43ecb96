/* For the targets that read a real process. The input corrupts bytes of some of the reads. */
#pragma once

#include "fuzz.h"
#include "process/live.h"

enum {
    MAX_CORRUPTIONS = 32,
};

struct corruption {
    uint16_t read; /* counted from 1 */
    uint16_t offset;
    uint8_t value;
};

static struct {
    struct target_memory original;
    struct corruption corruptions[MAX_CORRUPTIONS];
    unsigned read_count;
} spoiled;

static inline enum memory_status spoiled_read(struct target_memory *memory, uint64_t address,
                                              void *into, size_t size)
{
    enum memory_status status = spoiled.original.read(memory, address, into, size);
    spoiled.read_count++;
    for (struct corruption *corruption = spoiled.corruptions;
         size && corruption < spoiled.corruptions + MAX_CORRUPTIONS; corruption++) {
        if (status == MEMORY_OK && corruption->read == spoiled.read_count)
            ((uint8_t *)into)[corruption->offset % size] = corruption->value;
    }
    return status;
}

static inline void spoiled_wrap(struct live_process *process)
{
    spoiled.original = process->memory;
    process->memory.read = spoiled_read;
}

/* Takes that many corruptions, among so many of the next reads. False if none is of any read. */
static inline bool spoiled_take(struct cursor *input, size_t count, uint16_t reads)
{
    bool has_any = false;
    for (struct corruption *corruption = spoiled.corruptions;
         corruption < spoiled.corruptions + count; corruption++) {
        corruption->read = cursor_u16(input) % reads;
        corruption->offset = cursor_u16(input);
        corruption->value = cursor_u8(input);
        has_any |= corruption->read;
    }
    spoiled.read_count = 0;
    return has_any;
}

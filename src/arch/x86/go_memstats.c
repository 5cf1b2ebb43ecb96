/* Finds runtime.memstats by the code that records a pause, since a stripped binary names no
 * variable. runtime.gcMarkTermination, in Go's src/runtime/mgc.go, takes these addresses in turn:
 *
 *   last_gc_unix, last_gc_nanotime, pause_ns, pause_end
 *
 * The search needs no table of functions, so it goes byte by byte and decodes only LEA. */
#include "arch/go_frames.h"

enum {
    LEA = 0x8d,
    LEA_BYTES = 6, /* without a prefix */
    MODRM_ADDRESSING = 0xc7,
    MODRM_ADDRESS_ONLY = 5, /* relative to the next instruction in 64-bit code */
    RECENT = 8,
    MAX_CLOCK_DISTANCE = 16 * 1024,
};

static uint64_t find_clock(const uint64_t *recent, uint64_t ring)
{
    bool has_wall_clock = false;
    for (size_t index = 0; index < RECENT; index++) {
        if (has_wall_clock && recent[index] - ring - GO_PAUSE_RINGS_BYTES < MAX_CLOCK_DISTANCE)
            return recent[index];
        has_wall_clock |= recent[index] == ring - GO_PAUSE_HEADER_BYTES;
    }
    return 0;
}

bool go_frames_find_memstats(const struct code_span *text, struct go_memstats *found)
{
    uint64_t recent[RECENT] = {0}; /* the oldest first */
    for (size_t at = 0; at + LEA_BYTES <= text->size; at++) {
        const uint8_t *bytes = text->bytes + at;
        if (bytes[0] != LEA || (bytes[1] & MODRM_ADDRESSING) != MODRM_ADDRESS_ONLY)
            continue;
        struct cursor operand = cursor_over(bytes + 2, sizeof(uint32_t));
        uint64_t address = cursor_u32(&operand);
        if (text->code.word_size == 8)
            address = text->start + at + LEA_BYTES + (uint64_t)(int32_t)address;
        uint64_t ring = recent[RECENT - 1];
        uint64_t clock = address == ring + GO_PAUSE_RINGS_BYTES / 2 ? find_clock(recent, ring) : 0;
        if (clock) {
            *found = (struct go_memstats){ring - GO_PAUSE_HEADER_BYTES, clock};
            return true;
        }
        memmove(recent, recent + 1, sizeof(recent) - sizeof(*recent));
        recent[RECENT - 1] = address;
    }
    return false;
}

#include "symbol/shared_name.h"

#include <inttypes.h>

#include "base/buffer.h"
#include "base/compiler.h"

enum {
    MIN_LISTED = 2,
    MAX_LISTED = 4,
    FULL_LENGTH = 80,
};

struct frame_name shared_name_bare(const char *function, uint64_t start, struct arena *arena)
{
    struct location location = {.function = function, .file = ""};
    return (struct frame_name){
        .locations = arena_copy(arena, &location, sizeof(location)), .count = 1, .start = start};
}

/* The mark comes first, so that it shows wherever the name is cut to fit. */
void shared_name_set(struct frame_name *name, const struct frame_name *functions, uint32_t count,
                     uint32_t total, struct arena *arena)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    uint32_t listed = 0;
    for (; listed < MIN(count, MAX_LISTED) && (listed < MIN_LISTED || text.size < FULL_LENGTH);
         listed++)
        buffer_format(&text, "%s %s", listed ? " or" : "[shared]",
                      frame_name_function(&functions[listed]));
    if (listed < total)
        buffer_format(&text, " or %" PRIu32 " more", total - listed);
    struct shared_code shared = {functions, count, total};
    *name = shared_name_bare(arena_copy(arena, text.bytes, text.size), name->start, arena);
    name->shared = arena_copy(arena, &shared, sizeof(shared));
}

#include "recording/shared_frames.h"

#include <string.h>

enum {
    MAX_ADDED_FRAMES = 1 << 18, /* past that, frames stay marked as shared */
};

uint32_t shared_frames_choose(struct recording *recording, struct map *chosen, uint32_t caller,
                              uint32_t frame)
{
    struct recorded_frame entry = recording->frames.items[frame];
    const struct shared_code *shared = entry.name.shared;
    const char *callee = recording->frames.items[caller].name.callee;
    if (!shared || !callee)
        return frame;
    uint64_t number = map_get(chosen, frame, (uintptr_t)callee);
    if (number || chosen->count >= MAX_ADDED_FRAMES)
        return (uint32_t)number ?: frame;
    number = frame;
    for (uint32_t index = 0; index < shared->count && number == frame; index++) {
        if (strcmp(frame_name_function(&shared->functions[index]), callee) != 0)
            continue;
        number = recording->frames.count;
        entry.name = shared->functions[index];
        array_push(&recording->frames, entry);
    }
    map_put(chosen, frame, (uintptr_t)callee, number);
    return (uint32_t)number;
}

static bool has_shared_frames(const struct recording *recording)
{
    array_each (frame, &recording->frames) {
        if (frame->name.shared)
            return true;
    }
    return false;
}

void shared_frames_resolve(struct recording *recording)
{
    if (!has_shared_frames(recording))
        return;
    CLEANUP(map_deinit) struct map chosen = {0};
    /* A caller's node comes before its callee's. */
    array_each (node, &recording->stacks)
        node->frame = shared_frames_choose(
            recording, &chosen, recording->stacks.items[node->parent].frame, node->frame);
}

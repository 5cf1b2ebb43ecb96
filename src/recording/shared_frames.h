/* Chooses among the functions that share a frame's code, by what the frame's caller called. Each
 * choice becomes a frame of its own, so the names must be final, and no chunk may follow. */
#pragma once

#include "base/map.h"
#include "recording/reader.h"

/* The frame that stands for `frame` under `caller`, which is itself such a result, or 0. It is the
 * same frame unless that is shared and the caller tells. `chosen` starts empty, and remembers the
 * frames that were added. */
uint32_t shared_frames_choose(struct recording *recording, struct map *chosen, uint32_t caller,
                              uint32_t frame);

/* The same for every node of the recording's stacks. */
void shared_frames_resolve(struct recording *recording);

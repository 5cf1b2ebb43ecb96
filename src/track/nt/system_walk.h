/* Checks the user stacks that Windows has walked. */
#pragma once

#include "model/event.h"
#include "track/snapshot.h"

/* From the snapshot's word size, fills in how the walk ended and the frames to leave out. */
void system_walk_check(struct mapping_tree images, const struct event_stack *stack,
                       struct snapshot *snapshot);

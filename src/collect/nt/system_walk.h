/* Judges the user stacks that Windows has walked. */
#pragma once

#include "collect/locator.h"
#include "process/address_space.h"

/* Fills in how the walk ended, and the frames to leave out. `images` has loaded_modules as owners.
 */
void system_walk_judge(const struct address_space *images, bool is_32_bit,
                       const struct event_stack *stack, struct sample_context *context);

/* Leaves the frames of a JVM's generated code. */
#pragma once

#include "runtime/hotspot/frames.h"

/* The name of an address as far as it tells without a stack. */
uint64_t java_walker_token(const struct java_walker *walker, uint64_t address);

/* It sets the frame's offset to a token. */
enum step java_walker_step(const struct java_walker *walker, struct frame *frame,
                           struct walk *walk);

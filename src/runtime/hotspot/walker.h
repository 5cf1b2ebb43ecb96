/* Leaves the frames of a JVM's generated code. */
#pragma once

#include "runtime/hotspot/frames.h"

/* The name of an address as far as it tells without a stack. */
uint64_t java_walker_token(const struct java_walker *walker, uint64_t address);

/* It sets the frame's offset to a token. */
enum step java_walker_step(const struct java_walker *walker, struct frame *frame,
                           struct walk *walk);

/* For a frame that is known to be complete: one of that blob, or else of the interpreter. */
enum step java_walker_leave_whole_frame(const struct java_walker *walker, const struct blob *blob,
                                        struct walk *walk);

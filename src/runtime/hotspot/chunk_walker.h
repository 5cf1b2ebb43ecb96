/* Unwinds the frozen frames of a virtual thread, from the return barrier to its carrier's frames.
 */
#pragma once

#include "runtime/hotspot/frames.h"

/* For a walk that has come to the return barrier. It goes on at the first frozen frame, which takes
 * the barrier's place, and leaves that. Otherwise it ends. */
enum step chunk_walker_cross_barrier(const struct java_walker *walker, struct frame *frame,
                                     struct walk *walk);

/* For a walk whose stack pointer lies in that chunk. */
enum step chunk_walker_step(const struct java_walker *walker, const struct chunk *chunk,
                            struct frame *frame, struct walk *walk);

/* For a walk in the stubs that thaw frames. Their caller is Continuation.enterSpecial, since they
 * start from its stack pointer. */
enum step chunk_walker_leave_thaw(const struct java_walker *walker, struct walk *walk);

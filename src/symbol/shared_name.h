/* The name of code that several functions share, because a linker or a compiler folded them. */
#pragma once

#include "base/arena.h"
#include "model/frame.h"

/* Makes `name` that of shared code. `functions` are the first `count` of `total`, in the order of
 * their names, and at least two. The name borrows them, and the rest of it is in `arena`. */
void shared_name_set(struct frame_name *name, const struct frame_name *functions, uint32_t count,
                     uint32_t total, struct arena *arena);

/* A name of one location, with no file or line. It borrows the text. */
struct frame_name shared_name_bare(const char *function, uint64_t start, struct arena *arena);

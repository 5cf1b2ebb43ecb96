/* The frame walker of one Go binary. It crosses between a thread's stacks where the process's plan
 * has copied them, and otherwise cuts the stack there. */
#pragma once

#include "runtime/go/binary.h"
#include "unwind/unwind.h"

/* Takes over `native`, which unwinds the binary's C code, and borrows the image. */
struct frame_walker *go_walker_create(struct binary_image *image, struct frame_walker *native);

/* It is loaded, and lasts as long as the walker. */
const struct go_binary *go_walker_binary(struct frame_walker *walker);

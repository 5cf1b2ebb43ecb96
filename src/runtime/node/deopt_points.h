/* Before V8 14, Maglev keeps no table of positions. But each check and each call that can
 * deoptimize its code has a translation, which lists the frames there and their bytecode offsets.
 */
#pragma once

#include "runtime/node/code_space.h"

/* Fills in the positions and the inlinings of such code. A position then counts bytecode, and holds
 * only at its own offset: that of a deoptimization exit, or of a return from a call. */
void v8_read_deopt_points(struct v8_heap *heap, struct v8_code *code);

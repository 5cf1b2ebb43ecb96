/* Where a thread's native stack and its Python frames do not simply match. */
#pragma once

#include "runtime/python/frames.h"
#include "runtime/splice.h"

/* While greenlets switch, the native stack may be one's and the Python frames another's. So this
 * cuts a stack whose leaf is in that library, and gives whether it did. */
bool python_cut_at_switch(struct interpreter_loop *loop, struct native_stack *stack,
                          struct splice *splice);

/* A greenlet begins on top of the stack of the one that started it, which has since moved on. So
 * this shortens the stack to the greenlet's own frames, and makes it whole. */
void python_end_at_greenlet(const python_frames *frames, struct interpreter_loop *loop,
                            struct native_stack *stack, struct splice *splice);

/* Before 3.13, any thread runs a subinterpreter's code with the state of the thread that created
 * it. This removes the frames that another thread runs, or all if they cannot be placed. */
void python_keep_own_frames(const struct python_layout *layout, python_frames *frames,
                            struct interpreter_loop *loop, const struct native_stack *stack);

/* With -X perf, a trampoline of the function's name calls the loop. */
void python_drop_trampolines(const struct native_stack *stack, struct splice *splice);

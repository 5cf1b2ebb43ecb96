/* The frames of V8's builtins and compiled code, which have no unwind tables. Each frame has a
 * frame pointer, but much code runs before it builds one, or without any. */
#pragma once

#include "arch/code.h"
#include "arch/rule.h"
#include "base/array.h"

/* Where the return address is, from `offset` on. Unless the code has a frame, the frame pointer is
 * its caller's. */
struct v8_frame_span {
    uint64_t offset;
    struct v8_frame_state {
        bool has_frame;
        bool is_on_stack; /* just below the caller's stack pointer */
        uint8_t holder;   /* a register that has it too, or REGISTER_COUNT */
        bool has_depth;
        int32_t depth; /* from the stack pointer to the caller's */
    } state;
};

typedef ARRAY(struct v8_frame_span) v8_frame_spans;

/* Follows the control flow of one function, and appends its spans in order, the first at 0. In code
 * that is compiled from JavaScript, a builtin may build the frame, which `call_builds_frame` says.
 */
void v8_trace_frames(struct code *code, uint64_t start, uint32_t size, bool call_builds_frame,
                     v8_frame_spans *spans);

struct rule v8_frame_rule(struct v8_frame_state state);

/* The address after the first jump or return from `address` on, or at most `end`. */
uint64_t v8_block_end(struct code *code, uint64_t address, uint64_t end);

/* Where the out-of-line code at `address` jumps back to, below `body_end`; or 0. */
uint64_t v8_rejoin_address(struct code *code, uint64_t address, uint64_t body_end);

/* Searches the control flow from `address` for the nearest return address or target of a branch
 * that `accepts` takes. False if none is near. */
bool v8_search_ahead(struct code *code, uint64_t address,
                     bool (*accepts)(void *context, uint64_t address), void *context);

/* V8's src/codegen/x64/register-x64.h and src/execution/x64/frame-constants-x64.h. */
struct v8_conventions {
    enum register_id function;        /* at the entry of JavaScript code */
    enum register_id bytecode_offset; /* in the handler of a bytecode */
    /* From the frame pointer of an entry frame to the saved address of the exit frame before it. */
    int32_t next_exit_frame;
};

struct v8_conventions v8_conventions_of(bool is_windows);

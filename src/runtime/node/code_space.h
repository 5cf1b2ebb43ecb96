/* The code that V8 compiles into its heap, by address. The collector frees and moves it, so what is
 * known of a piece of code holds for a sample only if the same code was read both before and after
 * that sample. Start from the first field, which it borrows. */
#pragma once

#include "runtime/node/functions.h"
#include "runtime/sweep.h"

enum v8_code_kind {
    V8_CODE_STUB,
    V8_CODE_REGEXP,
    V8_CODE_BASELINE,
    V8_CODE_OPTIMIZED,
};

struct v8_inlining {
    v8_function_id function;
    struct v8_position call;
};

struct v8_code {
    /* What tells it from any other code at this address. */
    struct v8_code_identity {
        uint64_t start;
        uint64_t object;
        uint64_t data;
        uint32_t size;
        int32_t optimization_id;
        enum v8_code_kind kind;
        bool is_from_maglev;
    } identity;
    uint64_t serial; /* ours; no other has had it */
    uint64_t first_seen;
    uint64_t last_seen;
    uint64_t checked_at;
    bool is_damaged; /* it was read in the middle of a collection, and so has no function */

    /* Read with optimised code. Baseline code gets the first two from its first frame. */
    v8_function_id function;
    v8_positions positions;
    ARRAY(struct v8_inlining) inlinings;
    uint32_t exits_offset; /* where its deoptimization exits start */
    bool has_deopt_points; /* its positions are as deopt_points.h says */

    /* Filled in when a frame needs them: */
    uint64_t body_end; /* where its out-of-line code starts */
    v8_frame_spans spans;
};

struct v8_code_slot {
    uint64_t start;
    struct v8_code *code;
};

struct v8_code_space {
    struct v8_heap *heap;
    ARRAY(struct v8_code_slot) codes;
    struct map foreign; /* until when each page counts as holding no code of the heap */
    uint64_t last_serial;
    uint64_t next_index;
    size_t size;
    struct sweep_schedule sweep;
};

/* The code at an address, as read after `time`, or as last read if its memory has gone. NULL if
 * there is none. It lasts until the next call. */
struct v8_code *v8_code_space_find(struct v8_code_space *space, uint64_t address, uint64_t time);

/* The same, but only if it has been read before, and without a check. */
struct v8_code *v8_code_space_cached(const struct v8_code_space *space, uint64_t address);

static inline bool v8_code_held_at(const struct v8_code *code, uint64_t time)
{
    return code->first_seen <= time && time <= code->last_seen;
}

/* Reads the optimised code that exists already, so that it holds for the first samples. */
void v8_code_space_index(struct v8_code_space *space);

void v8_code_space_poll(struct v8_code_space *space);
void v8_code_space_deinit(struct v8_code_space *space);

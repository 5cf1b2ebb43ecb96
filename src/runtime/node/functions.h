/* The functions of JavaScript, by their ids. A function is reached from its isolate's list of
 * scripts, and never through an address from a sample. So one that the collector has moved is still
 * found, and one that it has freed is not. Start from `scripts.isolates`, which it borrows. */
#pragma once

#include "model/frame.h"
#include "runtime/node/frames.h"
#include "runtime/node/positions.h"
#include "runtime/node/scripts.h"

struct v8_function {
    char *name;
    struct v8_script *script;
    int32_t start;          /* in the script, or V8_NO_POSITION */
    v8_positions positions; /* of its bytecode; none if V8 has not kept them */
};

struct v8_functions {
    struct v8_scripts scripts;
    struct map known;   /* by isolate and id */
    struct map missing; /* the same, for those that were looked for in vain since the last poll */
    size_t size;
    bool has_searched_for_sizes;
    struct v8_bytecode_sizes sizes;
};

/* The id of a SharedFunctionInfo as it reads at present, or 0. */
v8_function_id v8_read_function_id(struct v8_heap *heap, uint64_t shared);

/* That of one among the literals of optimised code. `known` keeps those that have been read. */
v8_function_id v8_read_literal_id(struct v8_heap *heap, uint64_t literals, int32_t index,
                                  struct map *known);

/* NULL if it was freed before it was first read. It lasts until the next poll. */
const struct v8_function *v8_functions_find(struct v8_functions *functions,
                                            const struct v8_isolate *isolate, v8_function_id id);

/* Appends the positions in a Code. False unless it is the baseline code of that function. */
bool v8_functions_map_baseline(struct v8_functions *functions, const struct v8_isolate *isolate,
                               v8_function_id id, uint64_t code, v8_positions *positions);

/* It borrows from the function. */
struct location v8_function_location(const struct v8_function *function, int32_t character);

void v8_functions_poll(struct v8_functions *functions);
void v8_functions_deinit(struct v8_functions *functions);

/* Unwinds and names the frames of V8's code, for one sample at a time. */
#pragma once

#include "runtime/node/code_space.h"
#include "runtime/pages.h"
#include "symbol/jit_symbols.h"
#include "unwind/unwind.h"

struct v8_walker {
    struct jit_symbols *names;
    struct v8_heap heap;
    struct v8_isolates isolates;
    struct v8_functions functions;
    struct v8_code_space code_space;
    struct remote_code bytes; /* as read since the last poll */
    struct map tokens;
    uint64_t new_code_at; /* the time of the last sample in code that was not read before it */

    /* The sample at hand */
    uint64_t time;
    struct v8_frames frames;
    const struct v8_isolate *isolate; /* or NULL */
    bool is_in_handler;               /* the last step left the handler of a bytecode */
};

/* It borrows the first two, and must not move afterwards. */
void v8_walker_init(struct v8_walker *walker, struct live_process *process,
                    struct jit_symbols *names, const struct v8_layout *layout);
void v8_walker_deinit(struct v8_walker *walker);

void v8_walker_enter(struct v8_walker *walker, uint64_t time, struct copied_items items);

/* Whether the code is a builtin, or is or was in the heap. Only the former can be in a binary. */
bool v8_walker_holds(struct v8_walker *walker, uint64_t address, bool is_in_binary);

enum step v8_walker_step(struct v8_walker *walker, struct frame *frame, struct walk *walk);

void v8_walker_poll(struct v8_walker *walker);

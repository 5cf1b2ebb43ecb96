/* What is copied at the instant of a sample. V8's frames are on the native stack, but a frame only
 * points to its function, which the collector may move within a millisecond. So a copy plan follows
 * the frame pointers, and takes each function's identity. */
#pragma once

#include "base/array.h"
#include "model/copied_items.h"
#include "runtime/node/layout.h"
#include "runtime/thread_local.h"

/* The id of a function's script and its number there, or 0. An isolate never uses one again. */
typedef uint64_t v8_function_id;

static inline v8_function_id v8_function_id_of(uint64_t script_id_smi, uint32_t literal_id)
{
    return (uint32_t)script_id_smi || !script_id_smi ? 0 : script_id_smi | literal_id;
}

struct v8_frame {
    uint64_t pointer;
    uint64_t return_address; /* in its own code; 0 for the innermost */
    v8_function_id function;
};

struct v8_frames {
    uint64_t isolate;              /* 0 if the thread runs none */
    uint32_t thread_id;            /* V8's, which no later thread has */
    v8_function_id entered;        /* what the thread would enter, if it is at an entry */
    ARRAY(struct v8_frame) framed; /* those that have a function, innermost first */
};

/* Where each thread keeps its current isolate. */
enum thread_local_search v8_frames_find_isolate(struct live_process *process,
                                                const struct v8_layout *layout,
                                                struct thread_variable *isolate);

void v8_frames_write_plan(struct copy_plan *plan, const struct v8_layout *layout,
                          const struct thread_variable *isolate);

/* Replaces the frames with those of one sample. */
void v8_frames_take(struct v8_frames *frames, const struct v8_layout *layout,
                    struct copied_items items);

v8_function_id v8_frames_function_at(const struct v8_frames *frames, uint64_t frame_pointer);

/* Whether a call returns to that address in one of them. */
bool v8_frames_return_to(const struct v8_frames *frames, uint64_t address);

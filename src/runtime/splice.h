/* Puts an interpreter's frames among the native ones of a stack that has been unwound. */
#pragma once

#include "base/array.h"
#include "unwind/unwind.h"

/* The native frames of one sample, leaf first. It borrows them. */
struct native_stack {
    const struct frame *frames;
    /* At each frame. Above the leaf, the instruction pointer is a return address, and only the
     * registers that the unwinder recovered are known. */
    const struct registers *registers;
    size_t count;
    bool is_whole;
    struct target_memory *memory; /* the copy of the stack */
    struct code_map *code;
    const struct module *const *modules; /* of each frame, or NULL */
};

struct spliced_frame {
    size_t index; /* of the native frame that calls it; the stack's count for none */
    struct frame frame;
};

/* The changes that runtimes make to one native stack. */
struct splice {
    ARRAY(struct spliced_frame) added;
    bool *is_dropped;   /* for each native frame */
    enum stack_end end; /* set it if frames are missing from a stack that was whole */
};

/* Adds a frame just inside the native frame at `index`. Add the frames of one place leaf first. */
static inline void splice_add(struct splice *splice, size_t index, uint64_t token)
{
    array_push(&splice->added, (struct spliced_frame){index, {.offset = token}});
}

/* Drops the native frames from `index` outwards, and marks the stack as cut. */
void splice_cut_from(struct splice *splice, const struct native_stack *stack, size_t index);

/* Writes the changed stack, leaf first, as far as there is room. Returns its whole length. */
size_t splice_apply(struct splice *splice, const struct native_stack *stack, struct frame *frames,
                    size_t capacity);

/* The C function in which an interpreter runs its frames, such as _PyEval_EvalFrameDefault. Set
 * `address` and perhaps `generated`, and zero the rest. */
struct interpreter_loop {
    uint64_t address;
    struct function_part generated; /* code that it jumps to, and that runs in its frame */
    bool has_parts;
    function_parts parts; /* by address, with the cold ones that the compiler has split off */
};

/* Lists its parts, once its module has been loaded. The functions below do that themselves. */
void interpreter_loop_find_parts(struct interpreter_loop *loop, struct code_map *code);

/* Whether that native frame is a call of it. */
bool interpreter_loop_holds(struct interpreter_loop *loop, const struct native_stack *stack,
                            size_t index);

size_t interpreter_loop_count_calls(struct interpreter_loop *loop,
                                    const struct native_stack *stack);

void interpreter_loop_deinit(struct interpreter_loop *loop);

struct interpreted_frame {
    uint64_t token; /* 0 for one that is not shown */
    /* C code called it, so it is the outermost of those that one call of the loop runs. */
    bool is_entry;
    /* Of an entry: the address of a local variable of that call, or 0 if none is known. */
    uint64_t stack_address;
};

/* Puts each run of frames, which are leaf first, in the place of the call of the loop that runs it.
 * That is the native frame which holds the entry's stack address, or else the next in order. Those
 * whose call is missing from a cut stack go at its outer end. `is_cut` says that the outer frames
 * are missing, so that the native stack has to end with the last of these. */
void splice_interpreted_frames(struct splice *splice, const struct native_stack *stack,
                               struct interpreter_loop *loop,
                               const struct interpreted_frame *frames, size_t count, bool is_cut);

/* For a sample that came without the interpreter's frames, as one does before the engine has the
 * plan. If it is inside the loop, this marks the stack as cut. */
void splice_note_missing_frames(struct splice *splice, const struct native_stack *stack,
                                struct interpreter_loop *loop);

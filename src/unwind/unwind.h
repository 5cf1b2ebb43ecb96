/* Walks one stack: registers and memory in, frames out. It does no I/O. */
#pragma once

#include "arch/registers.h"
#include "base/array.h"
#include "model/copied_items.h"
#include "model/frame.h"
#include "model/sample.h"
#include "model/target_memory.h"

struct code_map;
struct last_walk;
struct rule;
struct walk_log;

/* What a walker knows about an address that it has rejected. */
enum rejected_at {
    REJECTED_AT_OTHER,
    REJECTED_AT_ENTRY,    /* a function starts there */
    REJECTED_AT_DEAD_END, /* the code there never returns */
    /* A function starts there, where a call that never returns ends, and no caller follows. */
    REJECTED_AT_ENTRY_AFTER_CALL,
};

/* A walk, standing at one frame. Whatever a step depends on must be in last_walk.c's comparison. */
struct walk {
    struct registers registers;
    struct target_memory *memory;
    struct code_map *code; /* NULL in a trial walk, whose frames are not kept */
    bool interrupted;      /* the instruction pointer is exact, not a return address */
    bool guessed;          /* no unwind table led to this frame */
    bool by_frame_pointer; /* the frame pointer led to it */
    bool must_be_frame;    /* the inner frame cannot be the first of its stack */
    bool ignores_table;    /* a retry: by its table, this frame had no valid caller */
    bool made_call;        /* a retry: the inner frame's function is the one that it calls */
    bool was_switching;    /* an inner frame was between two stacks */
    /* Set by a step that depends on a copy plan's items, and whose frame may be on no stack. */
    bool used_items;
    uint8_t rejected_at; /* set by a step that is rejected */
    enum stack_end end;  /* set by the step that ends the walk */
    /* For a walker whose runtime moves between stacks: whether its step has done so, and its notes
     * on where they go on. A step that uses these must not be repeatable. */
    bool has_changed_stack;
    uint64_t other_stacks[2];
};

enum step {
    STEP_TO_CALLER, /* the walk now stands at the caller */
    STEP_LAST,      /* the frame is real, and no caller follows */
    STEP_REJECTED,  /* nothing can return here, so the step before this one went wrong */
};

enum table_answer {
    TABLE_LACKS_ROW,
    TABLE_HAS_ROW,
    TABLE_IS_LOADING,
};

struct function_part {
    uint64_t start;
    uint64_t end;
};

typedef ARRAY(struct function_part) function_parts;

/* Knows how to leave the frames of one module. */
struct frame_walker {
    /* It may correct `frame->offset`. */
    enum step (*step)(struct frame_walker *walker, struct frame *frame, struct walk *walk);
    void (*destroy)(struct frame_walker *walker);
    /* Whether a direct call ends at `offset`, into the function that its table lists around
     * `inside`. It may be NULL. */
    bool (*follows_call_into)(struct frame_walker *walker, uint64_t offset, uint64_t inside);
    /* The table's own row for the offset, whatever the code there does. It may be NULL. */
    enum table_answer (*find_row)(struct frame_walker *walker, uint64_t offset, struct rule *rule);
    /* The rule that `step` would apply, if it has been worked out and `step` would do no more.
     * Otherwise NULL. Any thread may call it, at any time. The pointer may be NULL too. */
    const struct rule *(*known_rule)(const struct frame_walker *walker, uint64_t offset,
                                     const struct walk *walk);
    /* `step` depends only on the walk, on what it reads of the stack, and on code whose changes the
     * walk's user knows of. So a later walk may take its results over. */
    bool is_repeatable;
    /* Appends the offsets of the function that starts at `offset`, and of the cold parts that its
     * compiler has split off. It may be NULL. */
    void (*list_parts)(struct frame_walker *walker, uint64_t offset, function_parts *parts);
};

/* The code of one process at one moment. */
struct code_map {
    /* Sets the frame's module and offset, and returns their walker. NULL if no code is there. */
    struct frame_walker *(*find)(struct code_map *code, uint64_t address, struct frame *frame);
    /* For a thread that does not own the walkers. It applies only rules that they know already. */
    bool is_read_only;
    bool needs_owner; /* a read-only walk came to any other frame, so its result is void */
    struct copied_items copied; /* by the plan of the runtime that is compiled into a binary */
};

struct unwound {
    size_t count;
    size_t joined; /* the outer frames that are those of the last walk, and are not counted above */
    enum stack_end end;
    uint64_t depth; /* the most bytes that the walk climbed on any one stack */
};

/* Fills `frames`, leaf first. */
struct unwound unwind_stack(struct code_map *code, const struct registers *registers,
                            struct target_memory *memory, struct frame *frames, size_t capacity);

/* The same, but it stops where it joins `last`, which it then updates. See unwind/last_walk.h. */
struct unwound unwind_stack_again(struct code_map *code, const struct registers *registers,
                                  struct target_memory *memory, struct frame *frames,
                                  size_t capacity, struct last_walk *last, struct walk_log *log);

/* As unwind_stack. It also gives the registers at each frame, in an array of the same capacity. */
struct unwound unwind_stack_with_registers(struct code_map *code, const struct registers *registers,
                                           struct target_memory *memory, struct frame *frames,
                                           size_t capacity, struct registers *at_frames);

/* One step, for a walker that tries a caller out. */
enum step walk_step(struct code_map *code, struct frame *frame, struct walk *walk);

static inline enum step walk_end(struct walk *walk, enum stack_end end)
{
    walk->end = end;
    return STEP_LAST;
}

/* Reads one word. If it cannot, it sets `walk->end` to the reason. */
bool walk_read_word(struct walk *walk, uint64_t address, uint64_t *value);

/* A copy plan: a short program that copies a runtime's frames at the instant of a sample.
 *
 * An interpreter keeps its frames on the heap, where they have changed by the time that the sample
 * is unwound. So its runtime writes a plan (runtime/plan_builder.h), the engine follows that while
 * the thread stands still (runtime/plan_steps.h), and the runtime interprets the items that
 * come with the sample (model/copied_items.h). A plan only reads, and always ends.
 *
 * The BPF programs include it too, so it needs no library. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    PLAN_MAX_STEPS = 192,
    PLAN_VARIABLES = 16, /* each starts as 0, and the first stays so */
    PLAN_MAX_ITEM_SIZE = 1024,
    /* A run is cut after this many turns, each of which has a few steps and at most one read. Or
     * after this many failed reads, each of which takes a fault. */
    PLAN_MAX_TURNS = 32 * 32 * 32,
    PLAN_MAX_FAILED_READS = 32,
};

/* `a` and `b` stand for the values of the step's variables. The memory at `b + value` is unreadable
 * if `b` is 0 and is not the first variable, so a null pointer needs no check. */
enum plan_operation {
    PLAN_BEGIN,       /* one runtime's part starts, and `value` is its id */
    PLAN_SET,         /* a = b + value */
    PLAN_ADD,         /* a += b * value */
    PLAN_AND,         /* a = b & value */
    PLAN_SHIFT_RIGHT, /* a = b >> value */
    PLAN_MASK,        /* a &= b */
    PLAN_XOR,         /* a ^= b >> value */

    PLAN_REGISTER,       /* a = the register whose register_id is `value`, or 0 if it is unknown */
    PLAN_THREAD_POINTER, /* a = pthread_self(), or on Windows the TEB; 0 if it is unknown */
    PLAN_STACK_BASE,     /* a = the top of the stack of the process's first thread, or 0 */
    /* The thread has a word for each `value`, which lasts between samples and may be lost. */
    PLAN_RECALL,   /* a = that word, or 0 */
    PLAN_REMEMBER, /* that word = b */

    PLAN_LOAD, /* a = the `size` bytes at b + value, at most 8; 0 if they are unreadable */
    /* Adds an item: the `size` bytes at b + value, or none if they are unreadable. Unless `a` is
     * the first variable, it copies no more than `a` bytes. */
    PLAN_COPY,
    /* An engine may keep the pages that a run has read. This drops them, so that a plan can read a
     * word again, to see whether another thread has changed it. */
    PLAN_REFRESH,
    PLAN_TAKE, /* a = the `size` bytes at offset `value` of the last item; 0 past its end */
    /* Cuts the last item to b + value bytes. So one read can copy a string of unknown length, and
     * what follows the string stays where it was read to. */
    PLAN_TRIM,
    PLAN_KEEP, /* adds an item: `b` in 8 bytes */
    /* Adds the memory from `a` up to `b` to the sample's copy of the stack, and changes `a`. */
    PLAN_COPY_STACK,
    PLAN_STACK_TOP, /* the stack that the thread runs on ends at `b`, so no more of it is copied */

    /* These compare `a` with b + value, without signs, and may go on at step `target`. */
    PLAN_JUMP_IF_EQUAL,
    PLAN_JUMP_UNLESS_EQUAL,
    PLAN_JUMP_IF_BELOW,
    PLAN_JUMP_UNLESS_BELOW,
};

struct plan_step {
    uint8_t operation;
    uint8_t a;
    uint8_t b;
    uint8_t tag; /* of the item that it adds */
    uint16_t size;
    uint16_t target;
    int64_t value;
};

/* It ends at any step past its last. */
struct copy_plan {
    uint64_t count;
    struct plan_step steps[PLAN_MAX_STEPS];
};

/* A runtime's own tags are below these. */
enum {
    ITEM_BEGIN = 253, /* holds the id of the part that follows */
    ITEM_STACK,       /* holds an address in 8 bytes, and then the bytes there */
    ITEM_END,         /* the run was not cut */
};

/* What a run gives is a sequence of these, each followed by its bytes and padded to 8. */
struct item_header {
    uint32_t tag;
    uint32_t size;
};

/* Takes the plans of processes: an engine that can follow them. */
struct plan_sink {
    /* It copies the plan, which NULL removes. The children that the process forks may inherit it,
     * and it may outlast an exec. False if there is no room for it. */
    bool (*set_plan)(struct plan_sink *sink, uint32_t pid, const struct copy_plan *plan);
};

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Takes the steps of a copy plan (model/copy_plan.h). The BPF programs and plan_runner.c both
 * include it, and each defines the functions that it declares. So it needs no library, and it masks
 * each index for the verifier. */
#pragma once

#include <stdbool.h>

#include "arch/registers.h"
#include "model/copy_plan.h"

#define PLAN_INLINE static inline __attribute__((always_inline))

enum {
    PLAN_CHUNK_SIZE = 4096, /* items are sent once they fill this */
    PLAN_MIN_ROOM = 256 << 10,
    PLAN_STEPS_PER_TURN = 8,
};

/* Set `registers`, `thread_pointer`, `stack_base` and `room`, and call plan_run_begin. */
struct plan_run {
    uint64_t registers[REGISTER_COUNT];
    uint64_t thread_pointer;
    uint64_t stack_base;
    int64_t room; /* for so many more bytes of items */

    uint64_t variables[PLAN_VARIABLES];
    uint64_t stack_top; /* from PLAN_STACK_TOP, or 0 */
    uint32_t next;      /* step */
    uint32_t failed_reads;
    uint32_t used;      /* of `items` */
    uint32_t last_item; /* where it starts */
    /* The sender's own header, which ends where the items begin. */
    uint64_t preamble[3];
    uint8_t items[PLAN_CHUNK_SIZE + sizeof(struct item_header) + 8 + PLAN_MAX_ITEM_SIZE + 8];
};

PLAN_INLINE bool plan_read(struct plan_run *run, uint64_t address, void *into, uint32_t size);
PLAN_INLINE void plan_drop_pages(struct plan_run *run);
PLAN_INLINE void plan_send_items(struct plan_run *run);
PLAN_INLINE uint64_t plan_recall_word(struct plan_run *run, uint64_t key);
PLAN_INLINE void plan_remember_word(struct plan_run *run, uint64_t key, uint64_t word);

/* Keeps the compiler from moving a bound's check onto a copy, which the verifier cannot follow. */
PLAN_INLINE uint64_t plan_at_most(uint64_t value, uint64_t limit)
{
    __asm__ volatile("" : "+r"(value));
    if (value > limit)
        value = limit;
    __asm__ volatile("" : "+r"(value));
    return value;
}

PLAN_INLINE bool plan_read_or_count(struct plan_run *run, uint64_t address, void *into,
                                    uint32_t size)
{
    bool is_read = address && size && plan_read(run, address, into, size);
    run->failed_reads += address && size && !is_read;
    return is_read;
}

/* There is room behind the header for the largest item. */
PLAN_INLINE struct item_header *plan_open_item(struct plan_run *run)
{
    if (run->used > PLAN_CHUNK_SIZE) {
        plan_send_items(run);
        run->used = 0;
    }
    run->last_item = run->used;
    return (struct item_header *)(run->items + (plan_at_most(run->used, PLAN_CHUNK_SIZE) & ~7U));
}

PLAN_INLINE void plan_close_item(struct plan_run *run, struct item_header *header, uint32_t tag,
                                 uint32_t size)
{
    *header = (struct item_header){tag, size};
    uint32_t padded = (uint32_t)sizeof(*header) + ((size + 7) & ~7U);
    run->used += padded;
    run->room -= padded;
}

PLAN_INLINE void plan_keep_word(struct plan_run *run, uint32_t tag, uint64_t word)
{
    struct item_header *header = plan_open_item(run);
    *(uint64_t *)(header + 1) = word;
    plan_close_item(run, header, tag, sizeof(word));
}

PLAN_INLINE void plan_copy_item(struct plan_run *run, uint32_t tag, uint64_t address, uint64_t size)
{
    struct item_header *header = plan_open_item(run);
    size = plan_at_most(size, PLAN_MAX_ITEM_SIZE);
    bool is_read = plan_read_or_count(run, address, header + 1, (uint32_t)size);
    plan_close_item(run, header, tag, is_read ? (uint32_t)size : 0);
}

/* Copies one aligned block, which so lies in one page. Returns where it ended. */
PLAN_INLINE uint64_t plan_copy_stack_block(struct plan_run *run, uint64_t start, uint64_t end)
{
    uint64_t size = PLAN_MAX_ITEM_SIZE - start % PLAN_MAX_ITEM_SIZE;
    size = plan_at_most(size < end - start ? size : end - start, PLAN_MAX_ITEM_SIZE);
    struct item_header *header = plan_open_item(run);
    uint64_t *address = (uint64_t *)(header + 1);
    *address = start;
    if (plan_read_or_count(run, start, address + 1, (uint32_t)size))
        plan_close_item(run, header, ITEM_STACK, (uint32_t)(sizeof(*address) + size));
    return start + size;
}

PLAN_INLINE struct item_header *plan_last_item(struct plan_run *run)
{
    return (struct item_header *)(run->items +
                                  (plan_at_most(run->last_item, PLAN_CHUNK_SIZE) & ~7U));
}

PLAN_INLINE uint64_t plan_take_field(struct plan_run *run, uint64_t offset, uint64_t size)
{
    const struct item_header *header = plan_last_item(run);
    if (run->last_item >= run->used || offset > header->size || size > header->size - offset)
        return 0;
    /* BPF has no unaligned loads from a place that it cannot know beforehand. */
    const uint64_t *words =
        (const uint64_t *)(header + 1) + plan_at_most(offset, PLAN_MAX_ITEM_SIZE) / 8;
    uint64_t shift = offset % 8 * 8;
    uint64_t word = words[0] >> shift | words[1] << 1 << (63 - shift);
    return size < 8 ? word & ((1ULL << 8 * size) - 1) : word;
}

PLAN_INLINE bool plan_should_jump(uint8_t operation, uint64_t a, uint64_t b)
{
    return operation == PLAN_JUMP_IF_EQUAL       ? a == b
           : operation == PLAN_JUMP_UNLESS_EQUAL ? a != b
           : operation == PLAN_JUMP_IF_BELOW     ? a < b
                                                 : a >= b;
}

PLAN_INLINE void plan_trim_item(struct plan_run *run, uint64_t size)
{
    struct item_header *header = plan_last_item(run);
    if (run->last_item >= run->used || size >= header->size)
        return;
    run->room += run->used - run->last_item;
    run->used = run->last_item;
    plan_close_item(run, header, header->tag, (uint32_t)size);
}

/* These two give the step's first variable its new value. This one takes only the common steps that
 * call nothing, and is false for any other. */
PLAN_INLINE bool plan_execute_simple(struct plan_run *run, const struct plan_step *step,
                                     uint64_t *a, uint64_t b)
{
    uint64_t value = (uint64_t)step->value;
    if (step->operation >= PLAN_JUMP_IF_EQUAL) {
        if (plan_should_jump(step->operation, *a, b + value))
            run->next = step->target - 1U;
    } else if (step->operation == PLAN_TAKE) {
        *a = plan_take_field(run, value, step->size);
    } else if (step->operation == PLAN_SET) {
        *a = b + value;
    } else if (step->operation == PLAN_AND) {
        *a = b & value;
    } else if (step->operation == PLAN_ADD) {
        *a += b * value;
    } else {
        return false;
    }
    return true;
}

PLAN_INLINE uint64_t plan_execute_other(struct plan_run *run, const struct plan_step *step,
                                        uint64_t a, uint64_t b)
{
    uint64_t value = (uint64_t)step->value;
    uint64_t address = b || !step->b ? b + value : 0;
    uint64_t word = 0;
    switch (step->operation) {
    case PLAN_BEGIN:
        __builtin_memset(run->variables, 0, sizeof(run->variables));
        plan_keep_word(run, ITEM_BEGIN, value);
        return 0;
    case PLAN_SHIFT_RIGHT:
        return b >> (value & 63);
    case PLAN_MASK:
        return a & b;
    case PLAN_XOR:
        return a ^ b >> (value & 63);
    case PLAN_REGISTER:
        return run->registers[plan_at_most(value, REGISTER_COUNT - 1)];
    case PLAN_THREAD_POINTER:
        return run->thread_pointer;
    case PLAN_STACK_BASE:
        return run->stack_base;
    case PLAN_RECALL:
        return plan_recall_word(run, value);
    case PLAN_REMEMBER:
        plan_remember_word(run, value, b);
        return a;
    case PLAN_LOAD:
        return plan_read_or_count(run, address, &word, (uint32_t)plan_at_most(step->size, 8)) ? word
                                                                                              : 0;
    case PLAN_COPY:
        plan_copy_item(run, step->tag, address, step->a && a < step->size ? a : step->size);
        return a;
    case PLAN_REFRESH:
        plan_drop_pages(run);
        return a;
    case PLAN_TRIM:
        plan_trim_item(run, b + value);
        return a;
    case PLAN_KEEP:
        plan_keep_word(run, step->tag, b);
        return a;
    case PLAN_COPY_STACK:
        if (a >= b)
            return a;
        run->next--;
        return plan_copy_stack_block(run, a, b);
    case PLAN_STACK_TOP:
        run->stack_top = b;
        return a;
    default:
        return a;
    }
}

PLAN_INLINE void plan_run_begin(struct plan_run *run)
{
    run->room = run->room < PLAN_MIN_ROOM ? PLAN_MIN_ROOM : run->room;
    run->stack_top = run->next = run->failed_reads = run->used = run->last_item = 0;
    __builtin_memset(run->variables, 0, sizeof(run->variables));
}

/* Takes a few simple steps, and then perhaps one other. In the kernel a return can cost as much as
 * several steps, and the verifier follows each turn of a loop. False once the run has ended, or is
 * cut. Call it at most PLAN_MAX_TURNS times. */
PLAN_INLINE bool plan_run_turn(struct plan_run *run, const struct copy_plan *plan)
{
    const struct plan_step *step;
    uint64_t *a;
    for (uint32_t taken = 0;; taken++, run->next++, run->variables[0] = 0) {
        if (run->next >= plan->count || taken == PLAN_STEPS_PER_TURN)
            return run->next < plan->count;
        step = &plan->steps[plan_at_most(run->next, PLAN_MAX_STEPS - 1)];
        a = &run->variables[step->a % PLAN_VARIABLES];
        if (!plan_execute_simple(run, step, a, run->variables[step->b % PLAN_VARIABLES]))
            break;
    }
    if (run->room < 0 || run->failed_reads >= PLAN_MAX_FAILED_READS)
        return false;
    *a = plan_execute_other(run, step, *a, run->variables[step->b % PLAN_VARIABLES]);
    run->variables[0] = 0;
    run->next++;
    return true;
}

PLAN_INLINE void plan_run_end(struct plan_run *run, const struct copy_plan *plan)
{
    if (run->next >= plan->count)
        plan_close_item(run, plan_open_item(run), ITEM_END, 0);
    plan_send_items(run);
}

/* Writes a runtime's copy plan. Each function adds the step that model/copy_plan.h describes under
 * the same name. A plan starts zeroed, and a runtime numbers its own variables and tags from 1.
 *
 * This one copies each node of a list:
 *
 *     plan_load(plan, NODE, PLAN_ZERO, head, 8);
 *     plan_label loop = plan_here(plan);
 *     plan_label done = plan_jump_if_zero(plan, NODE, PLAN_LATER);
 *     plan_copy(plan, TAG_NODE, NODE, 0, node_size);
 *     plan_take(plan, NODE, next_offset, 8);
 *     plan_jump(plan, loop);
 *     plan_land(plan, done);
 *
 * A read takes the target's thread about as long as twenty other steps, so copy a structure once
 * and take its fields. The bpf engine cannot read a page that the process has not touched itself.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/copy_plan.h"

/* The number of a step. */
typedef uint16_t plan_label;

enum {
    PLAN_ZERO = 0,           /* the variable that is always 0 */
    PLAN_LATER = UINT16_MAX, /* a jump's target: the plan's end, unless plan_land moves it */
};

/* Steps past the limit are dropped, and plan_fits then says so. */
plan_label plan_add_step(struct copy_plan *plan, struct plan_step step);

/* Whether there is room for it, and for the PLAN_BEGIN that plan_append_part puts before it. */
static inline bool plan_fits(const struct copy_plan *plan)
{
    return plan->count < PLAN_MAX_STEPS;
}

/* Equal plans have equal ids, so a child that inherits a plan knows its items. */
uint64_t plan_id(const struct copy_plan *plan);

/* Adds one runtime's plan to that of its process. False if there is no room. */
bool plan_append_part(struct copy_plan *whole, const struct copy_plan *part);

static inline plan_label plan_here(const struct copy_plan *plan)
{
    return (plan_label)plan->count;
}

/* Makes an earlier jump lead to the next step that is added. */
static inline void plan_land(struct copy_plan *plan, plan_label jump)
{
    if (jump < PLAN_MAX_STEPS)
        plan->steps[jump].target = plan_here(plan);
}

static inline void plan_compute(struct copy_plan *plan, enum plan_operation operation, uint8_t a,
                                uint8_t b, int64_t value)
{
    plan_add_step(plan, (struct plan_step){(uint8_t)operation, a, b, .value = value});
}

static inline void plan_set(struct copy_plan *plan, uint8_t a, uint8_t b, int64_t addend)
{
    plan_compute(plan, PLAN_SET, a, b, addend);
}

static inline void plan_add(struct copy_plan *plan, uint8_t a, uint8_t b, int64_t factor)
{
    plan_compute(plan, PLAN_ADD, a, b, factor);
}

static inline void plan_and(struct copy_plan *plan, uint8_t a, uint8_t b, int64_t mask)
{
    plan_compute(plan, PLAN_AND, a, b, mask);
}

static inline void plan_shift_right(struct copy_plan *plan, uint8_t a, uint8_t b, int64_t bits)
{
    plan_compute(plan, PLAN_SHIFT_RIGHT, a, b, bits);
}

static inline void plan_mask(struct copy_plan *plan, uint8_t a, uint8_t b)
{
    plan_compute(plan, PLAN_MASK, a, b, 0);
}

static inline void plan_xor(struct copy_plan *plan, uint8_t a, uint8_t b, int64_t shift)
{
    plan_compute(plan, PLAN_XOR, a, b, shift);
}

static inline void plan_register(struct copy_plan *plan, uint8_t a, unsigned id)
{
    plan_compute(plan, PLAN_REGISTER, a, PLAN_ZERO, id);
}

static inline void plan_thread_pointer(struct copy_plan *plan, uint8_t a)
{
    plan_compute(plan, PLAN_THREAD_POINTER, a, PLAN_ZERO, 0);
}

static inline void plan_stack_base(struct copy_plan *plan, uint8_t a)
{
    plan_compute(plan, PLAN_STACK_BASE, a, PLAN_ZERO, 0);
}

/* `key` tells the word from those of other plans, as the address of one of its globals does. */
static inline void plan_recall(struct copy_plan *plan, uint8_t a, int64_t key)
{
    plan_compute(plan, PLAN_RECALL, a, PLAN_ZERO, key);
}

static inline void plan_remember(struct copy_plan *plan, uint8_t b, int64_t key)
{
    plan_compute(plan, PLAN_REMEMBER, PLAN_ZERO, b, key);
}

static inline void plan_load(struct copy_plan *plan, uint8_t a, uint8_t base, int64_t offset,
                             size_t size)
{
    plan_add_step(plan,
                  (struct plan_step){PLAN_LOAD, a, base, .size = (uint16_t)size, .value = offset});
}

/* As many bytes as the variable `length` says, up to `max_size`. */
static inline void plan_copy_up_to(struct copy_plan *plan, uint8_t tag, uint8_t base,
                                   int64_t offset, uint8_t length, size_t max_size)
{
    plan_add_step(plan, (struct plan_step){PLAN_COPY, length, base, tag, (uint16_t)max_size,
                                           .value = offset});
}

static inline void plan_copy(struct copy_plan *plan, uint8_t tag, uint8_t base, int64_t offset,
                             size_t size)
{
    plan_copy_up_to(plan, tag, base, offset, PLAN_ZERO, size);
}

static inline void plan_refresh(struct copy_plan *plan)
{
    plan_compute(plan, PLAN_REFRESH, PLAN_ZERO, PLAN_ZERO, 0);
}

static inline void plan_take(struct copy_plan *plan, uint8_t a, int64_t offset, size_t size)
{
    plan_add_step(plan, (struct plan_step){PLAN_TAKE, a, .size = (uint16_t)size, .value = offset});
}

static inline void plan_trim(struct copy_plan *plan, uint8_t length, int64_t addend)
{
    plan_compute(plan, PLAN_TRIM, PLAN_ZERO, length, addend);
}

static inline void plan_keep(struct copy_plan *plan, uint8_t tag, uint8_t b)
{
    plan_add_step(plan, (struct plan_step){PLAN_KEEP, .b = b, .tag = tag});
}

static inline void plan_copy_stack(struct copy_plan *plan, uint8_t start, uint8_t end)
{
    plan_compute(plan, PLAN_COPY_STACK, start, end, 0);
}

static inline void plan_stack_top(struct copy_plan *plan, uint8_t top)
{
    plan_compute(plan, PLAN_STACK_TOP, PLAN_ZERO, top, 0);
}

/* The jumps give their own label, for plan_land. This one compares `a` with b + addend. */
static inline plan_label plan_jump_when(struct copy_plan *plan, enum plan_operation condition,
                                        uint8_t a, uint8_t b, int64_t addend, plan_label target)
{
    return plan_add_step(
        plan, (struct plan_step){(uint8_t)condition, a, b, .target = target, .value = addend});
}

static inline plan_label plan_jump_if_zero(struct copy_plan *plan, uint8_t a, plan_label target)
{
    return plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, a, PLAN_ZERO, 0, target);
}

static inline plan_label plan_jump_unless_zero(struct copy_plan *plan, uint8_t a, plan_label target)
{
    return plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, a, PLAN_ZERO, 0, target);
}

static inline plan_label plan_jump(struct copy_plan *plan, plan_label target)
{
    return plan_jump_if_zero(plan, PLAN_ZERO, target);
}

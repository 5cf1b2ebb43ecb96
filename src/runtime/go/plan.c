/* A g starts with the bounds of its stack, and a gobuf with `sp` and `pc`. Go's C and assembly code
 * relies on both; see its src/runtime/runtime2.go. */
#include "runtime/go/plan.h"

#include "model/stack_limits.h"
#include "runtime/plan_builder.h"

enum {
    MAX_WHOLE_STACK = 32 * 1024,
};

enum variable {
    POINTER = 1, /* the thread's stack pointer */
    THREAD,
    G,
    M,
    SYSTEM_G,
    SYSTEM_LOW,
    SYSTEM_HIGH,
    SYSTEM_SAVED,
    LOW, /* these three are the goroutine's */
    HIGH,
    SAVED,
    START,
    END,
    SCRATCH,
};

enum tag {
    TAG_LOAD_ADDRESS = 1,
    TAG_SYSTEM,
    TAG_SYSTEM_G,
    TAG_GOROUTINE,
};

struct writer {
    struct copy_plan *plan;
    const struct go_binary *binary;
    const struct go_layout *layout;
    int64_t load_address;
    uint8_t word_size;
};

struct jumps {
    plan_label below;
    plan_label above;
};

static struct jumps jump_if_outside(struct copy_plan *plan, uint8_t value, uint8_t low,
                                    uint8_t high)
{
    plan_label below = plan_jump_when(plan, PLAN_JUMP_IF_BELOW, value, low, 0, PLAN_LATER);
    return (struct jumps){below,
                          plan_jump_when(plan, PLAN_JUMP_UNLESS_BELOW, value, high, 0, PLAN_LATER)};
}

static void land(struct copy_plan *plan, struct jumps jumps)
{
    plan_land(plan, jumps.below);
    plan_land(plan, jumps.above);
}

static void find_m(const struct writer *self)
{
    struct copy_plan *plan = self->plan;
    plan_thread_pointer(plan, THREAD);
    plan_jump_if_zero(plan, THREAD, PLAN_LATER);
    plan_set(plan, G, THREAD, 0);
    if (self->layout->thread_offset_at) {
        plan_load(plan, SCRATCH, PLAN_ZERO,
                  (int64_t)((uint64_t)self->load_address + self->layout->thread_offset_at),
                  self->word_size);
        plan_add(plan, G, SCRATCH, 1);
        if (self->word_size == 4)
            plan_and(plan, G, G, UINT32_MAX);
    }
    for (size_t index = 0; index < self->layout->thread_load_count; index++)
        plan_load(plan, G, G, self->layout->thread_loads[index], self->word_size);
    plan_load(plan, M, G, self->layout->g_m, self->word_size);
    plan_jump_if_zero(plan, M, PLAN_LATER);
}

/* Leaves the g's address in SCRATCH. `low` is the first of three variables. */
static void copy_g(const struct writer *self, uint8_t tag, int32_t field, uint8_t low)
{
    size_t word_size = self->word_size;
    plan_load(self->plan, SCRATCH, M, field, word_size);
    plan_copy(self->plan, tag, SCRATCH, 0, (size_t)self->layout->g_sched_sp + 2 * word_size);
    plan_take(self->plan, low, 0, word_size);
    plan_take(self->plan, low + 1, self->word_size, word_size);
    plan_take(self->plan, low + 2, self->layout->g_sched_sp, word_size);
}

/* From the pointer in START, if that lies in the goroutine's stack. Gives the jump that follows. */
static plan_label copy_goroutine_from_start(const struct writer *self)
{
    struct jumps outside = jump_if_outside(self->plan, START, LOW, HIGH);
    plan_set(self->plan, START, START, -self->word_size);
    plan_copy_stack(self->plan, START, HIGH);
    plan_label copied = plan_jump(self->plan, PLAN_LATER);
    land(self->plan, outside);
    return copied;
}

/* For a thread that is on another stack. Only a switch that makes g0 the thread's g has saved the
 * goroutine's context. A call of the vDSO saves a pointer in the m. A signal or a call of the race
 * detector leaves no trace, so its frames may lead to any part of the goroutine's stack. */
static void copy_goroutine(const struct writer *self)
{
    struct copy_plan *plan = self->plan;
    plan_label in_vdso = PLAN_LATER;
    if (self->layout->m_vdso_sp) {
        plan_load(plan, START, M, self->layout->m_vdso_sp, self->word_size);
        in_vdso = copy_goroutine_from_start(self);
    }
    plan_label is_saved = plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, G, SYSTEM_G, 0, PLAN_LATER);
    plan_label is_large =
        plan_jump_when(plan, PLAN_JUMP_UNLESS_BELOW, HIGH, LOW, MAX_WHOLE_STACK + 1, PLAN_LATER);
    plan_copy_stack(plan, LOW, HIGH);
    plan_label is_copied = plan_jump(plan, PLAN_LATER);
    plan_land(plan, is_saved);
    plan_land(plan, is_large);
    plan_set(plan, START, SAVED, 0);
    plan_land(plan, copy_goroutine_from_start(self));
    plan_land(plan, is_copied);
    plan_land(plan, in_vdso);
}

static void end_at_if_near(struct copy_plan *plan, uint8_t top)
{
    plan_set(plan, SCRATCH, top, 0);
    plan_add(plan, SCRATCH, SYSTEM_SAVED, -1);
    plan_label far = plan_jump_when(plan, PLAN_JUMP_UNLESS_BELOW, SCRATCH, PLAN_ZERO,
                                    STACK_USUAL_SIZE, PLAN_LATER);
    plan_set(plan, END, top, 0);
    plan_land(plan, far);
}

/* While C has called Go, the saved pointer of the system stack is at a frame of cgocallback. */
static void copy_callers_in_c(const struct writer *self)
{
    struct copy_plan *plan = self->plan;
    const struct go_function *crosscall = &self->binary->crosscall;
    plan_load(plan, SCRATCH, SYSTEM_SAVED, self->binary->callback_frame_size, self->word_size);
    plan_set(plan, SCRATCH, SCRATCH, (int64_t)(-(uint64_t)self->load_address - crosscall->start));
    plan_jump_when(plan, PLAN_JUMP_UNLESS_BELOW, SCRATCH, PLAN_ZERO,
                   (int64_t)(crosscall->end - crosscall->start), PLAN_LATER);
    plan_set(plan, END, SYSTEM_HIGH, 0);
    /* Before 1.21, Go only guesses the bounds of a thread that C has started. */
    if (!self->binary->image->is_pe) {
        plan_stack_base(plan, START);
        end_at_if_near(plan, START);
        end_at_if_near(plan, THREAD);
    }
    plan_copy_stack(plan, SYSTEM_SAVED, END);
}

void go_plan_write(const struct go_binary *binary, uint64_t load_address, struct copy_plan *plan)
{
    struct writer self = {plan, binary, &binary->layout, (int64_t)load_address,
                          binary->image->word_size};
    bool has_cgo = binary->crosscall.end;
    find_m(&self);
    plan_set(plan, SCRATCH, PLAN_ZERO, self.load_address);
    plan_keep(plan, TAG_LOAD_ADDRESS, SCRATCH);
    copy_g(&self, TAG_SYSTEM, binary->layout.m_g0, SYSTEM_LOW);
    plan_set(plan, SYSTEM_G, SCRATCH, 0);
    plan_keep(plan, TAG_SYSTEM_G, SYSTEM_G);
    copy_g(&self, TAG_GOROUTINE, binary->layout.m_curg, LOW);
    plan_register(plan, POINTER, REGISTER_SP);

    struct jumps off_goroutine = jump_if_outside(plan, POINTER, LOW, HIGH);
    plan_stack_top(plan, HIGH);
    plan_label on_goroutine = plan_jump(plan, PLAN_LATER);

    land(plan, off_goroutine);
    /* With cgo the system stack is the thread's own, whose top the engine knows better. */
    if (!has_cgo) {
        struct jumps off_system = jump_if_outside(plan, POINTER, SYSTEM_LOW, SYSTEM_HIGH);
        plan_stack_top(plan, SYSTEM_HIGH);
        land(plan, off_system);
    }
    copy_goroutine(&self);
    /* The engine itself copies the stack that the thread is on. */
    plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, G, SYSTEM_G, 0, PLAN_LATER);

    plan_land(plan, on_goroutine);
    if (has_cgo)
        copy_callers_in_c(&self);
}

struct go_saved_stacks go_plan_read(const struct go_binary *binary, uint64_t load_address,
                                    struct copied_items items)
{
    size_t word_size = binary->image->word_size, saved = (size_t)binary->layout.g_sched_sp;
    struct copied_item owner = copied_items_take(&items, TAG_LOAD_ADDRESS);
    struct copied_item system = copied_items_take(&items, TAG_SYSTEM);
    struct copied_item system_g = copied_items_take(&items, TAG_SYSTEM_G);
    struct copied_item goroutine = copied_items_take(&items, TAG_GOROUTINE);
    if (!binary->has_layout || copied_item_field(&owner, 0, sizeof(uint64_t)) != load_address)
        return (struct go_saved_stacks){0};
    struct go_saved_stacks stacks = {.system_pointer = copied_item_field(&system, saved, word_size),
                                     .system_g = copied_item_field(&system_g, 0, word_size),
                                     .system_top =
                                         copied_item_field(&system, word_size, word_size)};
    /* While a stack is moved, its bounds change before its pointer. */
    uint64_t pointer = copied_item_field(&goroutine, saved, word_size);
    if (pointer >= copied_item_field(&goroutine, 0, word_size) &&
        pointer < copied_item_field(&goroutine, word_size, word_size)) {
        stacks.goroutine_pointer = pointer;
        stacks.goroutine_address = copied_item_field(&goroutine, saved + word_size, word_size);
    }
    return stacks;
}

#include "analysis/bursts/stretches.h"

#include "os/os.h"

#define LONG_WAIT (10 * MILLISECOND)

enum {
    FIRST_CREDIT_STEPS = 1 << 18,
    MAX_OVERDRAFT = 1 << 22, /* frames */
};

struct open_stretch {
    uint64_t from;
    struct stretch_times before; /* the group's totals then */
    uint32_t calls;              /* on the stack; with recursion there are several */
    uint32_t first_step;
    uint32_t node;
    uint16_t inlined;
    bool has_blocked;
};

/* The walk of one thread. */
struct thread_walk {
    struct stretch_walker *walker;
    struct stretch_sink *sink;
    struct work_totals *totals;
    uint32_t task;
    uint32_t thread;
    uint32_t stack;
    uint32_t steps;
    uint64_t time;                  /* the end of the last step */
    uint64_t next_time;             /* the start of the one that is being entered */
    struct activity_step last_wait; /* the latest */
    struct stretch_times carried;   /* from a step whose stack was not used */
    uint32_t handlers;              /* calls on the stack, as is the next */
    uint32_t excuses;
    bool has_blocked;
    bool was_in_handler;
    bool was_cut;
};

int stretch_compare_depth(const struct stretch *one, const struct stretch *other)
{
    int order = COMPARE(stretch_length(other), stretch_length(one));
    order = order ?: COMPARE(one->node, other->node);
    return order ?: COMPARE(other->inlined, one->inlined);
}

bool stretches_coincide(const struct stretch *one, const struct stretch *other)
{
    uint64_t from = MAX(one->range.from, other->range.from);
    uint64_t to = MIN(one->range.to, other->range.to);
    uint64_t shorter = MIN(one->range.to - one->range.from, other->range.to - other->range.from);
    return one->task == other->task && from <= to && to - from >= shorter / 2;
}

size_t stretches_keep_longest(struct stretch *list, size_t count, size_t max_count,
                              const struct stretch *stretch)
{
    size_t place = count;
    while (place && stretch_length(&list[place - 1]) < stretch_length(stretch))
        place--;
    if (place == max_count)
        return count;
    count = MIN(count + 1, max_count);
    memmove(&list[place + 1], &list[place], (count - place - 1) * sizeof(*list));
    list[place] = *stretch;
    return count;
}

void stretch_walker_init(struct stretch_walker *walker, const struct activity *activity,
                         bool only_users, size_t frames_per_step)
{
    *walker = (struct stretch_walker){
        activity, only_users, frames_per_step, (int64_t)frames_per_step * FIRST_CREDIT_STEPS,
        heap_allocate(activity->profile->catalog.functions.count, sizeof(*walker->open))};
}

void stretch_walker_deinit(struct stretch_walker *walker)
{
    free(walker->open);
}

static void enter(struct thread_walk *walk, uint32_t function, uint32_t node, uint32_t inlined)
{
    struct open_stretch *open = &walk->walker->open[function];
    if (!open->calls++)
        *open = (struct open_stretch){walk->next_time,   walk->totals->times, 1, walk->steps, node,
                                      (uint16_t)inlined, walk->has_blocked};
}

static void leave(struct thread_walk *walk, uint32_t function)
{
    struct open_stretch *open = &walk->walker->open[function];
    if (--open->calls)
        return;
    const struct stretch_times *now = &walk->totals->times;
    struct stretch stretch = {
        function,
        walk->task,
        walk->thread,
        {open->from, MAX(open->from, walk->time)},
        {now->cpu - open->before.cpu, now->blocked - open->before.blocked,
         now->excused - open->before.excused, now->blocks - open->before.blocks},
        walk->steps - open->first_step,
        open->node,
        open->inlined,
        .starts_thread = !open->has_blocked && !walk->was_in_handler,
    };
    stretch.is_one_wait = walk->last_wait.span && walk->last_wait.range.from >= open->from &&
                          walk->last_wait.length > stretch_length(&stretch) / 2;
    walk->sink->on_stretch(walk->sink, &stretch);
}

static void visit(struct thread_walk *walk, uint32_t node, bool enters)
{
    const struct activity *activity = walk->walker->activity;
    const struct catalog_frame *frame =
        &activity->profile->catalog.frames[activity->profile->recording->stacks.items[node].frame];
    walk->walker->credit -= frame->count;
    uint32_t change = enters ? 1 : UINT32_MAX;
    for (uint32_t index = 0; index < frame->count; index++) {
        uint32_t function = frame->functions[index];
        unsigned traits = activity_traits(activity, function);
        walk->handlers += traits & TRAIT_HANDLES_REQUEST ? change : 0;
        walk->excuses += traits & (TRAIT_STARTS_UP | TRAIT_COLLECTS) ? change : 0;
        if (function < FUNCTION_LABEL_COUNT ||
            (walk->walker->only_users && !(traits & TRAIT_IS_USERS)))
            continue;
        if (enters)
            enter(walk, function, node, index);
        else
            leave(walk, function);
    }
}

/* The new frames come first, so that a function which is in both stacks stays open. A node's number
 * is above its caller's. */
static void move_to(struct thread_walk *walk, uint32_t stack)
{
    const struct stack_node *nodes = walk->walker->activity->profile->recording->stacks.items;
    uint32_t common = stack;
    for (uint32_t old = walk->stack; old != common;) {
        if (old > common) {
            old = nodes[old].parent;
        } else {
            visit(walk, common, true);
            common = nodes[common].parent;
        }
    }
    for (uint32_t old = walk->stack; old != common; old = nodes[old].parent)
        visit(walk, old, false);
    walk->stack = stack;
}

static void note_block(struct thread_walk *walk, uint64_t time)
{
    uint64_t *times = walk->totals->first_blocks;
    walk->has_blocked = true;
    if (time >= times[STRETCHES_SETTLING_BLOCKS - 1])
        return;
    size_t place = STRETCHES_SETTLING_BLOCKS - 1;
    for (; place && times[place - 1] > time; place--)
        times[place] = times[place - 1];
    times[place] = time;
}

static void rest(struct thread_walk *walk)
{
    move_to(walk, 0);
    if (walk->walker->open[FUNCTION_ROOT].calls)
        leave(walk, FUNCTION_ROOT);
    walk->was_in_handler = walk->was_cut = false;
    walk->carried = (struct stretch_times){0};
}

static void take(struct thread_walk *walk, const struct activity_step *step)
{
    struct work_totals *totals = walk->totals;
    walk->walker->credit += (int64_t)walk->walker->frames_per_step;
    /* A long wait may overdraw the credit, but not without end. */
    bool is_long = step->span && step->length >= LONG_WAIT;
    if (walk->walker->credit < (is_long ? -MAX_OVERDRAFT : 0)) {
        totals->skipped += step->length;
        return;
    }
    *(step->kind == STEP_RUNS ? &walk->carried.cpu : &walk->carried.blocked) += step->length;
    /* One cut stack among whole ones does not show that its outer functions have returned. */
    bool is_stray = step->end != STACK_WHOLE && !walk->was_cut && walk->stack && !step->span;
    walk->was_cut = step->end != STACK_WHOLE;
    if (is_stray)
        return;
    walk->next_time = step->range.from;
    if (!walk->walker->open[FUNCTION_ROOT].calls)
        enter(walk, FUNCTION_ROOT, 0, 0);
    move_to(walk, step->stack);
    if (walk->handlers && !walk->was_in_handler) {
        totals->requests++;
        note_block(walk, step->range.from);
    }
    walk->was_in_handler = walk->handlers;
    totals->times.cpu += walk->carried.cpu;
    totals->times.blocked += walk->carried.blocked;
    totals->times.excused += walk->excuses ? walk->carried.cpu + walk->carried.blocked : 0;
    walk->carried = (struct stretch_times){0};
    walk->time = step->range.to;
    walk->thread = step->thread;
    walk->steps++;
    if (step->span && !step->span->is_polled)
        walk->last_wait = *step;
}

struct work_totals stretches_walk(struct stretch_walker *walker, const struct thread_group *group,
                                  struct stretch_sink *sink)
{
    struct work_totals totals = {0};
    memset(totals.first_blocks, UINT8_MAX, sizeof(totals.first_blocks));
    for (size_t index = 0; index < group->count; index++) {
        struct thread_walk walk = {walker, sink, &totals, .task = group->tasks[index]};
        struct step_reader reader =
            steps_of(walker->activity, group, walk.task, (struct time_range){0, UINT64_MAX});
        for (struct activity_step step; steps_next(&reader, &step);) {
            if (step.kind == STEP_RESTS)
                rest(&walk);
            else
                take(&walk, &step);
            *(step.kind == STEP_RESTS ? &totals.rests : &totals.times.blocks) += step.blocks;
            if (step.blocks > 0)
                note_block(&walk, step.range.from);
        }
        rest(&walk);
    }
    return totals;
}

#include "unwind/tableless.h"

#include "arch/frame_rules.h"
#include "base/heap.h"
#include "unwind/rule_apply.h"

struct frame_pointer_walker {
    struct frame_walker walker;
    struct rule narrow;
    struct rule wide;
};

static void destroy(struct frame_walker *walker)
{
    free(walker);
}

static enum step step_by_frame_pointer(struct frame_walker *walker, struct frame *frame,
                                       struct walk *walk)
{
    struct frame_pointer_walker *self = CONTAINER_OF(walker, struct frame_pointer_walker, walker);
    return rule_apply(walk->registers.word_size == 4 ? &self->narrow : &self->wide, frame, walk);
}

struct frame_walker *tableless_frame_pointer_walker(void)
{
    struct frame_pointer_walker *self = heap_allocate(1, sizeof(*self));
    self->walker = (struct frame_walker){step_by_frame_pointer, .destroy = destroy};
    self->narrow = rule_for_frame_pointer(4);
    self->wide = rule_for_frame_pointer(8);
    return &self->walker;
}

static enum step end_walk(struct frame_walker *walker, struct frame *frame, struct walk *walk)
{
    (void)walker;
    (void)frame;
    /* Nothing can confirm a guess that leads here. */
    return walk->guessed ? STEP_REJECTED : walk_end(walk, STACK_CUT_NO_FILE);
}

struct frame_walker *tableless_missing_file_walker(void)
{
    struct frame_walker *walker = heap_allocate(1, sizeof(*walker));
    *walker = (struct frame_walker){end_walk, .destroy = destroy};
    return walker;
}

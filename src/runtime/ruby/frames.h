/* The plan that copies a thread's control frames, and the reader of what it gives.
 *
 * The garbage collector frees and moves code, and gives its addresses to other code. A frame in an
 * old method is safe from that, since Ruby numbers the definitions of methods and never repeats a
 * number. For any other frame the plan copies the texts themselves: for young methods, for code
 * outside methods or from eval, and for the innermost frame, whose program counter YJIT neglects.
 */
#pragma once

#include "base/array.h"
#include "model/copied_items.h"
#include "runtime/ruby/objects.h"
#include "runtime/thread_local.h"

void ruby_plan_frames(struct copy_plan *plan, const struct ruby_layout *layout,
                      const struct thread_variable *context);

struct ruby_thread {
    uint64_t context; /* 0 in a thread that is not Ruby's */
    bool is_valid;    /* the context and its thread point to each other */
    uint64_t frame;   /* the innermost control frame */
    uint64_t tag;     /* the innermost handler of exceptions, which lies on the native stack */
    uint64_t gvl;
    uint64_t mutex; /* the Mutex that it is waiting for, or 0 */
    bool is_queued; /* for the GVL */
    bool holds_gvl;
    /* Only for a layout that has `turn`: */
    bool was_woken;     /* by another thread, or by a signal */
    uint64_t condition; /* on which it blocks */
};

/* The method that a frame's code is part of. Zeroed if there is none. */
struct ruby_method {
    uint64_t entry, definition, owner;
    uint64_t serial, id;
    uint64_t function; /* if it is written in C */
    bool is_old;
};

/* What only some frames come with. It borrows the items. */
struct ruby_texts {
    uint64_t body_address;
    struct cursor body;
    struct ruby_copied_string label, path;
    struct cursor class;
    struct ruby_copied_string class_name;
    bool is_singleton; /* the method's owner is the singleton class of `class` */
};

struct ruby_frame {
    uint64_t pc, iseq;
    uint64_t jit_return; /* 0 unless it began in YJIT's code */
    uint32_t flags;
    bool is_in_eval;
    bool is_damaged; /* its method was being moved, or could not be read */
    uint32_t texts;  /* their number from 1, or 0 */
    struct ruby_method method;
};

struct ruby_frames {
    ARRAY(struct ruby_frame) list; /* leaf first */
    ARRAY(struct ruby_texts) texts;
    bool is_cut; /* the outer ones are missing */
};

/* Call these in this order, on the same items. */
struct ruby_thread ruby_take_thread(struct copied_items *items, const struct ruby_layout *layout);
void ruby_take_frames(struct copied_items *items, const struct ruby_layout *layout,
                      struct ruby_frames *frames);

void ruby_frames_deinit(struct ruby_frames *frames);

static inline const struct ruby_texts *ruby_texts_of(const struct ruby_frames *frames,
                                                     const struct ruby_frame *frame)
{
    return frame->texts ? &frames->texts.items[frame->texts - 1] : NULL;
}

static inline bool ruby_frame_is(const struct ruby_frame *frame, uint32_t kind)
{
    return (frame->flags & RUBY_FRAME_KIND_MASK) == kind;
}

/* Whether it runs an instruction sequence. The frame under which a C extension is loaded has one,
 * and no program counter. */
static inline bool ruby_frame_has_code(const struct ruby_frame *frame)
{
    return frame->iseq && !(frame->flags & RUBY_FRAME_IS_C) &&
           !ruby_frame_is(frame, RUBY_FRAME_DUMMY) &&
           (frame->pc || !ruby_frame_is(frame, RUBY_FRAME_TOP));
}

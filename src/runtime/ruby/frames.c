#include "runtime/ruby/frames.h"

enum variable {
    FRAME = 1,
    END,
    ENV,
    OBJECT,
    WANTS_TEXTS,
    PATH,
    LAST_PATH,
    STRING,
    LENGTH,
    BYTES,
    WORD,
};

enum tag {
    TAG_CONTEXT_ADDRESS = 1,
    TAG_CONTEXT,
    TAG_THREAD,
    TAG_QUEUE_LINK,
    TAG_MUTEX,
    TAG_HOLDER,

    TAG_FRAME,
    TAG_ENV,
    TAG_OBJECT,
    TAG_DEFINITION,
    TAG_CLASS,
    TAG_ISEQ,
    TAG_BODY,
    TAG_PARENT,
    /* Each of these is followed by TAG_BYTES. */
    TAG_CLASS_NAME,
    TAG_LABEL,
    TAG_PATH,
    TAG_BYTES,
};

/* The plan. A frame of an old method takes four reads. */

static plan_label jump_if(struct copy_plan *plan, uint8_t variable, int64_t value,
                          plan_label target)
{
    return plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, variable, PLAN_ZERO, value, target);
}

static plan_label jump_unless(struct copy_plan *plan, uint8_t variable, int64_t value,
                              plan_label target)
{
    return plan_jump_when(plan, PLAN_JUMP_UNLESS_EQUAL, variable, PLAN_ZERO, value, target);
}

/* WORD = those bits of the last item. */
static void take_bits(struct copy_plan *plan, int64_t offset, uint32_t mask)
{
    plan_take(plan, WORD, offset, sizeof(mask));
    plan_and(plan, WORD, WORD, mask);
}

static void copy_thread(struct copy_plan *plan, const struct ruby_layout *layout,
                        const struct thread_variable *context)
{
    thread_local_load(plan, OBJECT, context);
    plan_keep(plan, TAG_CONTEXT_ADDRESS, OBJECT);
    plan_copy(plan, TAG_CONTEXT, OBJECT, 0, layout->context.thread + RUBY_WORD);
    plan_take(plan, FRAME, layout->context.frame, RUBY_WORD);
    plan_take(plan, END, layout->context.stack, RUBY_WORD);
    plan_take(plan, WORD, layout->context.stack_size, RUBY_WORD);
    plan_add(plan, END, WORD, RUBY_WORD);
    plan_take(plan, OBJECT, layout->context.thread, RUBY_WORD);
    plan_copy(plan, TAG_THREAD, OBJECT, 0, layout->thread.mutex + RUBY_WORD);
    plan_take(plan, WORD, layout->thread.queue_node, RUBY_WORD);
    plan_take(plan, OBJECT, layout->thread.mutex, RUBY_WORD);
    plan_take(plan, ENV, layout->thread.ractor, RUBY_WORD);
    plan_copy(plan, TAG_QUEUE_LINK, WORD, RUBY_WORD, RUBY_WORD);
    plan_copy(plan, TAG_MUTEX, OBJECT, 0, RUBY_WORD);
    plan_copy(plan, TAG_HOLDER, ENV, layout->ractor.holder, RUBY_WORD);
}

/* Of the string at STRING, which is the last item. */
static void copy_bytes(struct copy_plan *plan, const struct ruby_layout *layout)
{
    plan_take(plan, LENGTH, layout->string.length, RUBY_WORD);
    plan_take(plan, BYTES, layout->string.pointer, RUBY_WORD);
    take_bits(plan, 0, layout->string.on_heap);
    plan_label on_heap = plan_jump_unless_zero(plan, WORD, PLAN_LATER);
    plan_set(plan, BYTES, STRING, layout->string.bytes);
    if (layout->string.length_mask) {
        take_bits(plan, 0, layout->string.length_mask);
        plan_shift_right(plan, LENGTH, WORD, __builtin_ctz(layout->string.length_mask));
    }
    plan_land(plan, on_heap);
    plan_copy_up_to(plan, TAG_BYTES, BYTES, 0, LENGTH, RUBY_MAX_TEXT_SIZE);
}

static void copy_string(struct copy_plan *plan, const struct ruby_layout *layout, enum tag tag)
{
    plan_copy(plan, tag, STRING, 0, ruby_string_size(layout));
    copy_bytes(plan, layout);
}

/* Of the method at OBJECT, if there is one. */
static void copy_class_name(struct copy_plan *plan, const struct ruby_layout *layout)
{
    plan_label no_method = plan_jump_if_zero(plan, OBJECT, PLAN_LATER);
    plan_load(plan, OBJECT, OBJECT, layout->method.owner, RUBY_WORD);
    plan_copy(plan, TAG_CLASS, OBJECT, 0, ruby_class_size(layout));
    take_bits(plan, 0, RUBY_TYPE_MASK | layout->owner.singleton);
    plan_label plain =
        jump_unless(plan, WORD, RUBY_TYPE_CLASS | layout->owner.singleton, PLAN_LATER);
    plan_take(plan, OBJECT, layout->owner.attached, RUBY_WORD);
    plan_load(plan, WORD, OBJECT, 0, RUBY_WORD);
    plan_and(plan, WORD, WORD, RUBY_CLASS_MASK);
    plan_label no_class = jump_unless(plan, WORD, RUBY_TYPE_CLASS, PLAN_LATER);
    plan_copy(plan, TAG_CLASS, OBJECT, 0, ruby_class_size(layout));
    plan_land(plan, plain);
    plan_take(plan, STRING, layout->owner.name, RUBY_WORD);
    copy_string(plan, layout, TAG_CLASS_NAME);
    plan_land(plan, no_method);
    plan_land(plan, no_class);
}

/* From the body that is the last item, to the nearest one around it whose label backtraces show. */
static void copy_labelling_parent(struct copy_plan *plan, const struct ruby_layout *layout)
{
    plan_label body = plan_here(plan);
    plan_take(plan, WORD, 0, sizeof(uint32_t));
    plan_set(plan, WORD, WORD, -RUBY_BODY_RESCUE);
    plan_label has_label = plan_jump_when(plan, PLAN_JUMP_UNLESS_BELOW, WORD, PLAN_ZERO,
                                          RUBY_BODY_EVAL - RUBY_BODY_RESCUE + 1, PLAN_LATER);
    plan_take(plan, OBJECT, layout->body.parent, RUBY_WORD);
    plan_load(plan, OBJECT, OBJECT, layout->iseq.body, RUBY_WORD);
    plan_copy(plan, TAG_PARENT, OBJECT, 0, layout->body.parent + RUBY_WORD);
    plan_jump(plan, body);
    plan_land(plan, has_label);
}

/* Of the frame before FRAME. A path is left out if it is the last that was copied. */
static void copy_texts(struct copy_plan *plan, const struct ruby_layout *layout, plan_label next)
{
    plan_set(plan, WANTS_TEXTS, PLAN_ZERO, 0);
    if (layout->owner.name)
        copy_class_name(plan, layout);
    plan_load(plan, OBJECT, FRAME, (int64_t)layout->frame.iseq - layout->frame.size, RUBY_WORD);
    plan_copy(plan, TAG_ISEQ, OBJECT, 0, layout->iseq.body + RUBY_WORD);
    take_bits(plan, 0, RUBY_INTERNAL_MASK);
    jump_unless(plan, WORD, layout->iseq.type, next);
    plan_take(plan, OBJECT, layout->iseq.body, RUBY_WORD);
    plan_copy(plan, TAG_BODY, OBJECT, 0, ruby_body_size(layout));
    plan_take(plan, PATH, layout->body.path, RUBY_WORD);
    if (layout->body.parent)
        copy_labelling_parent(plan, layout);
    plan_take(plan, STRING, layout->body.label, RUBY_WORD);
    copy_string(plan, layout, TAG_LABEL);

    plan_jump_when(plan, PLAN_JUMP_IF_EQUAL, PATH, LAST_PATH, 0, next);
    plan_set(plan, LAST_PATH, PATH, 0);
    plan_set(plan, STRING, PATH, 0);
    /* It is a string, or an array of the path and the real path. */
    plan_load(plan, WORD, PATH, 0, RUBY_WORD);
    plan_and(plan, WORD, WORD, RUBY_TYPE_MASK);
    plan_label is_string = jump_unless(plan, WORD, RUBY_TYPE_ARRAY, PLAN_LATER);
    plan_load(plan, STRING, PATH, layout->array.items, RUBY_WORD);
    plan_land(plan, is_string);
    copy_string(plan, layout, TAG_PATH);
    plan_jump(plan, next);
}

static void copy_env(struct copy_plan *plan)
{
    plan_copy(plan, TAG_ENV, ENV, -RUBY_ENV_FLAGS, RUBY_ENV_SIZE);
}

/* It looks for a frame's method as rb_vm_frame_method_entry does, in vm_insnhelper.c. */
void ruby_plan_frames(struct copy_plan *plan, const struct ruby_layout *layout,
                      const struct thread_variable *context)
{
    copy_thread(plan, layout, context);
    plan_set(plan, WANTS_TEXTS, PLAN_ZERO, 1);

    plan_label next = plan_jump_when(plan, PLAN_JUMP_UNLESS_BELOW, FRAME, END, 0, PLAN_LATER);
    plan_copy(plan, TAG_FRAME, FRAME, 0, layout->frame.size);
    plan_take(plan, ENV, layout->frame.env, RUBY_WORD);
    plan_set(plan, FRAME, FRAME, layout->frame.size);
    plan_label env = plan_here(plan);
    copy_env(plan);
    plan_take(plan, OBJECT, RUBY_ENV_METHOD, RUBY_WORD);
    plan_label is_empty = plan_jump_if_zero(plan, OBJECT, PLAN_LATER);
    plan_label object = plan_here(plan);
    plan_copy(plan, TAG_OBJECT, OBJECT, 0, ruby_method_size(layout));
    take_bits(plan, 0, RUBY_INTERNAL_MASK | layout->object.old);
    plan_label is_other =
        jump_unless(plan, WORD, layout->method.type | layout->object.old, PLAN_LATER);
    plan_label method = plan_here(plan);
    plan_take(plan, WORD, layout->method.definition, RUBY_WORD);
    plan_copy(plan, TAG_DEFINITION, WORD, 0, layout->definition.serial + RUBY_WORD);
    plan_jump_if_zero(plan, WANTS_TEXTS, next);
    plan_label texts = plan_here(plan);
    copy_texts(plan, layout, next);

    plan_land(plan, is_other);
    plan_and(plan, WORD, WORD, RUBY_INTERNAL_MASK);
    plan_label is_no_method = jump_unless(plan, WORD, layout->method.type, PLAN_LATER);
    plan_set(plan, WANTS_TEXTS, PLAN_ZERO, 1);
    plan_jump(plan, method);
    plan_land(plan, is_no_method);
    plan_take(plan, OBJECT, layout->svar.method, RUBY_WORD);
    jump_if(plan, WORD, layout->svar.type, object);
    copy_env(plan);

    plan_land(plan, is_empty);
    take_bits(plan, RUBY_ENV_FLAGS, RUBY_FRAME_KIND_MASK | RUBY_ENV_IS_LOCAL);
    plan_label is_block = jump_if(plan, WORD, RUBY_FRAME_BLOCK, PLAN_LATER);
    plan_label is_no_eval = jump_unless(plan, WORD, RUBY_FRAME_EVAL, PLAN_LATER);
    plan_set(plan, WANTS_TEXTS, PLAN_ZERO, 1);
    plan_land(plan, is_no_eval);
    plan_and(plan, WORD, WORD, RUBY_ENV_IS_LOCAL);
    plan_label is_local = plan_jump_unless_zero(plan, WORD, PLAN_LATER);
    plan_land(plan, is_block);
    plan_take(plan, ENV, RUBY_ENV_OUTER, RUBY_WORD);
    plan_and(plan, ENV, ENV, ~(int64_t)RUBY_ENV_POINTER_TAG);
    plan_jump_unless_zero(plan, ENV, env);
    plan_land(plan, is_local);
    plan_set(plan, OBJECT, PLAN_ZERO, 0);
    plan_jump(plan, texts);
}

/* The reader */

struct ruby_thread ruby_take_thread(struct copied_items *items, const struct ruby_layout *layout)
{
    uint64_t address = ruby_word(copied_items_take(items, TAG_CONTEXT_ADDRESS).bytes, 0);
    struct cursor context = copied_items_take(items, TAG_CONTEXT).bytes;
    struct cursor thread = copied_items_take(items, TAG_THREAD).bytes;
    uint64_t link_back = ruby_word(copied_items_take(items, TAG_QUEUE_LINK).bytes, 0);
    struct cursor mutex = copied_items_take(items, TAG_MUTEX).bytes;
    uint64_t holder = ruby_word(copied_items_take(items, TAG_HOLDER).bytes, 0);
    if (!address || ruby_word(thread, layout->thread.context) != address)
        return (struct ruby_thread){.context = address};
    uint64_t own_address = ruby_word(context, layout->context.thread);
    uint64_t node = own_address + layout->thread.queue_node;
    bool has_mutex = ruby_has_type(mutex, RUBY_TYPE_MASK, RUBY_TYPE_DATA);
    return (struct ruby_thread){
        .context = address,
        .is_valid = true,
        .frame = ruby_word(context, layout->context.frame),
        .tag = ruby_word(context, layout->context.tag),
        .gvl = ruby_word(thread, layout->thread.ractor) + layout->ractor.gvl,
        .mutex = has_mutex ? ruby_word(thread, layout->thread.mutex) : 0,
        /* A node that has left its list points to itself, or to one that does not point back. */
        .is_queued = link_back == node && ruby_word(thread, layout->thread.queue_node) != node,
        .holds_gvl = holder == own_address,
        .was_woken = ruby_u32(context, layout->turn.interrupts) & layout->turn.wakeups,
        .condition = ruby_word(thread, layout->turn.native) + layout->turn.condition,
    };
}

struct reader {
    const struct ruby_layout *layout;
    struct copied_items *items;
    struct ruby_frames *frames;
    uint64_t object; /* the address of the next one */
    struct ruby_copied_string last_path;
};

static struct ruby_texts *texts_of(struct reader *reader, struct ruby_frame *frame)
{
    if (!frame->texts) {
        array_push(&reader->frames->texts, (struct ruby_texts){0});
        frame->texts = (uint32_t)reader->frames->texts.count;
    }
    return &reader->frames->texts.items[frame->texts - 1];
}

static struct ruby_copied_string take_string(struct reader *reader, struct cursor object)
{
    return (struct ruby_copied_string){object, copied_items_take(reader->items, TAG_BYTES).bytes};
}

static void take_env(struct reader *reader, struct ruby_frame *frame, struct cursor env)
{
    uint32_t flags = ruby_u32(env, RUBY_ENV_FLAGS);
    frame->flags = frame->flags ?: flags;
    frame->is_in_eval |= (flags & RUBY_FRAME_KIND_MASK) == RUBY_FRAME_EVAL;
    frame->is_damaged |= !flags;
    reader->object = ruby_word(env, RUBY_ENV_METHOD);
}

static void take_object(struct reader *reader, struct ruby_frame *frame, struct cursor object)
{
    const struct ruby_layout *layout = reader->layout;
    frame->is_damaged |=
        reader->object && !ruby_has_type(object, RUBY_TYPE_MASK, RUBY_TYPE_INTERNAL);
    if (!ruby_has_type(object, RUBY_INTERNAL_MASK, layout->method.type)) {
        reader->object = ruby_word(object, layout->svar.method);
        return;
    }
    struct cursor definition = copied_items_take(reader->items, TAG_DEFINITION).bytes;
    frame->is_damaged |= !definition.left;
    frame->method = (struct ruby_method){
        .entry = reader->object,
        .definition = ruby_word(object, layout->method.definition),
        .owner = ruby_word(object, layout->method.owner),
        .serial = ruby_word(definition, layout->definition.serial),
        .id = ruby_word(definition, layout->definition.id),
        .function = ruby_word(definition, layout->definition.function),
        .is_old = ruby_has_type(object, layout->object.old, layout->object.old),
    };
}

static void take_class(struct reader *reader, struct ruby_texts *texts, struct cursor class)
{
    struct copied_item attached = copied_items_take(reader->items, TAG_CLASS);
    texts->is_singleton = attached.bytes.left;
    texts->class = texts->is_singleton ? attached.bytes : class;
    texts->class_name = take_string(reader, copied_items_take(reader->items, TAG_CLASS_NAME).bytes);
}

static void take_iseq(struct reader *reader, struct ruby_texts *texts, struct cursor iseq)
{
    texts->body_address = ruby_word(iseq, reader->layout->iseq.body);
    texts->body = copied_items_take(reader->items, TAG_BODY).bytes;
    while (!copied_items_take(reader->items, TAG_PARENT).bytes.failed) {
    }
    texts->label = take_string(reader, copied_items_take(reader->items, TAG_LABEL).bytes);
    struct cursor path = copied_items_take(reader->items, TAG_PATH).bytes;
    if (!path.failed)
        reader->last_path = take_string(reader, path);
    texts->path = reader->last_path;
}

void ruby_take_frames(struct copied_items *items, const struct ruby_layout *layout,
                      struct ruby_frames *frames)
{
    struct reader reader = {.layout = layout, .items = items, .frames = frames};
    struct ruby_frame *frame = NULL;
    frames->list.count = frames->texts.count = 0;
    frames->is_cut = items->is_cut;
    for (struct copied_item item; copied_items_next(items, &item);) {
        if (item.tag == TAG_FRAME && !item.bytes.left) {
            frames->is_cut = true;
            return;
        }
        if (item.tag == TAG_FRAME) {
            array_push(
                &frames->list,
                (struct ruby_frame){.pc = ruby_word(item.bytes, layout->frame.pc),
                                    .iseq = ruby_word(item.bytes, layout->frame.iseq),
                                    .jit_return = ruby_word(item.bytes, layout->frame.jit_return)});
            frame = &frames->list.items[frames->list.count - 1];
        } else if (!frame) {
            return;
        } else if (item.tag == TAG_ENV) {
            take_env(&reader, frame, item.bytes);
        } else if (item.tag == TAG_OBJECT) {
            take_object(&reader, frame, item.bytes);
        } else if (item.tag == TAG_CLASS) {
            take_class(&reader, texts_of(&reader, frame), item.bytes);
        } else if (item.tag == TAG_ISEQ) {
            take_iseq(&reader, texts_of(&reader, frame), item.bytes);
        }
    }
    /* The run may have ended halfway through the last one. */
    frames->list.count -= frames->is_cut && frame;
}

void ruby_frames_deinit(struct ruby_frames *frames)
{
    array_deinit(&frames->list);
    array_deinit(&frames->texts);
}

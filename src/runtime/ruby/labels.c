#include "runtime/ruby/labels.h"

#include <ctype.h>
#include <string.h>

#define INTERNAL_PATH "<internal:"

/* vm_backtrace.c has the rules. */
enum {
    FIRST_WITH_CLASS_NAMES = 304,
    FIRST_WITHOUT_INTERNAL_PATHS = 400,
};

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static void clear(struct ruby_label *label)
{
    *label->path.text = *label->owner.text = '\0';
    label->is_singleton = false;
    label->is_like_c = true;
    label->lines = (struct ruby_lines){0};
}

static bool is_class(struct cursor object)
{
    return ruby_has_type(object, RUBY_CLASS_MASK, RUBY_TYPE_CLASS);
}

/* A class that no constant leads to has none, or a temporary one. */
static bool has_permanent_name(const struct ruby_layout *layout, struct cursor class)
{
    uint32_t bit = layout->owner.permanent_bit;
    return is_class(class) && ruby_u32(class, bit / 8) >> bit % 8 & 1;
}

static void take_body(struct ruby_label *label, const struct ruby_layout *layout, uint64_t iseq,
                      uint64_t address, struct cursor body)
{
    label->lines = ruby_lines_of(layout, iseq, address, body);
    label->is_like_c = layout->version >= FIRST_WITHOUT_INTERNAL_PATHS
                           ? after(label->path.text, INTERNAL_PATH) != NULL
                           : ruby_u32(body, layout->body.attributes) & layout->body.traces_as_c;
}

bool ruby_label_take(struct ruby_label *label, const struct ruby_heap *heap,
                     struct ruby_symbols *symbols, const struct ruby_frame *frame,
                     const struct ruby_texts *texts)
{
    const struct ruby_layout *layout = heap->layout;
    clear(label);
    label->is_singleton = texts->is_singleton;
    if (layout->owner.name && frame->method.entry && !is_class(texts->class))
        return false;
    if (has_permanent_name(layout, texts->class) &&
        !ruby_take_string(heap, &texts->class_name, &label->owner))
        return false;
    if (!ruby_frame_has_code(frame))
        return ruby_symbols_name(symbols, heap, frame->method.id, &label->label);
    if (!texts->body.left || !ruby_take_string(heap, &texts->label, &label->label) ||
        !ruby_take_string(heap, &texts->path, &label->path))
        return false;
    take_body(label, layout, frame->iseq, texts->body_address, texts->body);
    return true;
}

/* The garbage collector sweeps lazily, so a method that looks intact may be dead, and new objects
 * may have taken the places of those that it points to. But they would be young. */

static bool read_owner(struct ruby_label *label, const struct ruby_heap *heap, uint64_t address)
{
    const struct ruby_layout *layout = heap->layout;
    struct ruby_bytes room;
    struct cursor class = ruby_read(heap, address, ruby_class_size(layout), &room);
    if (!is_class(class) || !ruby_is_old(layout, class))
        return false;
    label->is_singleton = ruby_has_type(class, RUBY_TYPE_MASK | layout->owner.singleton,
                                        RUBY_TYPE_CLASS | layout->owner.singleton);
    if (label->is_singleton) {
        address = ruby_word(class, layout->owner.attached);
        class = ruby_read(heap, address, RUBY_WORD, &room);
        if (!is_class(class))
            return true;
        class = ruby_read(heap, address, ruby_class_size(layout), &room);
    }
    /* A class may get its name late, and that is then left out. */
    if (has_permanent_name(layout, class) && ruby_is_old(layout, class) &&
        !ruby_read_string(heap, ruby_word(class, layout->owner.name), true, &label->owner))
        *label->owner.text = '\0';
    return true;
}

static bool read_path(struct ruby_label *label, const struct ruby_heap *heap, uint64_t path)
{
    struct ruby_bytes room;
    struct cursor object = ruby_read(heap, path, heap->layout->array.items + RUBY_WORD, &room);
    if (ruby_has_type(object, RUBY_TYPE_MASK, RUBY_TYPE_ARRAY))
        path = ruby_word(object, heap->layout->array.items);
    return ruby_is_old(heap->layout, object) && ruby_read_string(heap, path, true, &label->path);
}

static bool read_code(struct ruby_label *label, const struct ruby_heap *heap,
                      const struct ruby_frame *frame)
{
    const struct ruby_layout *layout = heap->layout;
    struct ruby_bytes room;
    struct cursor iseq = ruby_read(heap, frame->iseq, layout->iseq.body + RUBY_WORD, &room);
    if (!ruby_has_type(iseq, RUBY_INTERNAL_MASK, layout->iseq.type) || !ruby_is_old(layout, iseq))
        return false;
    uint64_t address = ruby_word(iseq, layout->iseq.body);
    struct cursor body = ruby_read(heap, address, ruby_body_size(layout), &room);
    uint64_t path = ruby_word(body, layout->body.path);
    uint64_t text = ruby_word(body, layout->body.label);
    if (!ruby_read_string(heap, text, true, &label->label) || !read_path(label, heap, path))
        return false;
    take_body(label, layout, frame->iseq, address, body);
    /* Compaction may have moved the strings in between, or another sequence to this address. */
    body = ruby_read(heap, address, ruby_body_size(layout), &room);
    return ruby_word(body, layout->body.path) == path &&
           ruby_word(body, layout->body.label) == text &&
           ruby_lines_cover(&label->lines, frame->pc);
}

static bool is_in_place(const struct ruby_heap *heap, const struct ruby_method *method)
{
    const struct ruby_layout *layout = heap->layout;
    struct ruby_bytes room;
    struct cursor entry = ruby_read(heap, method->entry, ruby_method_size(layout), &room);
    return ruby_has_type(entry, RUBY_INTERNAL_MASK, layout->method.type) &&
           ruby_word(entry, layout->method.definition) == method->definition &&
           ruby_word(entry, layout->method.owner) == method->owner &&
           live_peek_word(heap->process, method->definition + layout->definition.serial) ==
               method->serial;
}

bool ruby_label_read(struct ruby_label *label, const struct ruby_heap *heap,
                     struct ruby_symbols *symbols, const struct ruby_frame *frame)
{
    bool has_code = ruby_frame_has_code(frame);
    clear(label);
    if (has_code ? !read_code(label, heap, frame)
                 : !ruby_symbols_name(symbols, heap, frame->method.id, &label->label))
        return false;
    if (!heap->layout->owner.name)
        return !has_code || is_in_place(heap, &frame->method);
    return read_owner(label, heap, frame->method.owner) && is_in_place(heap, &frame->method);
}

/* What follows "block in " or "block (2 levels) in ". */
static const char *after_block(const char *label)
{
    const char *end = after(label, "block ") ? strstr(label, " in ") : NULL;
    return end ? end + strlen(" in ") : label;
}

void ruby_label_spell(const struct ruby_label *label, const struct ruby_layout *layout,
                      struct buffer *function)
{
    const char *text = label->label.text;
    for (const char *rest; layout->version >= FIRST_WITH_CLASS_NAMES &&
                           (rest = after(text, "rescue in ") ?: after(text, "ensure in "));)
        text = rest;
    const char *base = after_block(text);
    buffer_append(function, text, (size_t)(base - text));
    /* Such as <main> or <class:Cart>, as opposed to an operator. */
    bool is_no_method = base[0] == '<' && isalpha((unsigned char)base[1]);
    if (*label->owner.text && !is_no_method) {
        buffer_append_text(function, label->owner.text);
        buffer_append_byte(function, label->is_singleton ? '.' : '#');
    }
    buffer_append_text(function, base);
}

const char *ruby_module_of(const char *path)
{
    if (!*path || after(path, INTERNAL_PATH))
        return NULL;
    return after(path, "(eval") ? "(eval)" : path;
}

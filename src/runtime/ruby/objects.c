#include "runtime/ruby/objects.h"

#include <string.h>

#include "base/utf8.h"

enum {
    STRING_IS_LITERAL = 1 << 30, /* string.c: STR_NOFREE */
};

struct cursor ruby_read(const struct ruby_heap *heap, uint64_t address, size_t size,
                        struct ruby_bytes *room)
{
    bool is_read = address && size <= sizeof(room->bytes) &&
                   live_read(heap->process, address, room->bytes, size);
    return cursor_over(room->bytes, is_read ? size : 0);
}

static uint64_t bits_of(uint64_t flags, uint32_t mask)
{
    return (flags & mask) >> __builtin_ctz(mask);
}

size_t ruby_string_length(const struct ruby_layout *layout, struct cursor string)
{
    uint64_t flags = ruby_word(string, 0);
    uint64_t length = layout->string.length_mask && !(flags & layout->string.on_heap)
                          ? bits_of(flags, layout->string.length_mask)
                          : ruby_word(string, layout->string.length);
    return MIN(length, (uint64_t)RUBY_MAX_TEXT_SIZE);
}

static bool end_text(struct ruby_text *text, size_t length)
{
    text->text[length] = '\0';
    utf8_cut(text->text, RUBY_MAX_TEXT_SIZE);
    return true;
}

static bool read_text(const struct ruby_heap *heap, uint64_t address, size_t length,
                      struct ruby_text *text)
{
    return (!length || live_read(heap->process, address, text->text, length)) &&
           end_text(text, length);
}

bool ruby_read_string(const struct ruby_heap *heap, uint64_t address, bool must_be_old,
                      struct ruby_text *text)
{
    const struct ruby_layout *layout = heap->layout;
    struct ruby_bytes room;
    struct cursor string = ruby_read(heap, address, ruby_string_size(layout), &room);
    if (!ruby_has_type(string, RUBY_TYPE_MASK, RUBY_TYPE_STRING) ||
        (must_be_old && !ruby_is_old(layout, string)))
        return false;
    uint64_t bytes = ruby_word(string, 0) & layout->string.on_heap
                         ? ruby_word(string, layout->string.pointer)
                         : address + layout->string.bytes;
    /* It may have been freed in between. */
    return read_text(heap, bytes, ruby_string_length(layout, string), text) &&
           live_peek_word(heap->process, address) == ruby_word(string, 0);
}

bool ruby_take_string(const struct ruby_heap *heap, const struct ruby_copied_string *string,
                      struct ruby_text *text)
{
    const struct ruby_layout *layout = heap->layout;
    if (!ruby_has_type(string->object, RUBY_TYPE_MASK, RUBY_TYPE_STRING))
        return false;
    size_t length = ruby_string_length(layout, string->object);
    if (length && string->bytes.left == length)
        memcpy(text->text, string->bytes.next, length);
    if (string->bytes.left == length)
        return end_text(text, length);
    /* A literal lies in a page of the binary, which a forked worker may not have touched yet. */
    uint32_t literal = layout->string.on_heap | STRING_IS_LITERAL;
    return ruby_has_type(string->object, literal, literal) &&
           read_text(heap, ruby_word(string->object, layout->string.pointer), length, text);
}

uint64_t ruby_read_item(const struct ruby_heap *heap, uint64_t array, uint64_t index)
{
    const struct ruby_layout *layout = heap->layout;
    struct ruby_bytes room;
    struct cursor object = ruby_read(heap, array, layout->array.pointer + RUBY_WORD, &room);
    uint64_t flags = ruby_word(object, 0);
    bool is_embedded = flags & layout->array.embedded;
    uint64_t length = is_embedded ? bits_of(flags, layout->array.length_mask)
                                  : ruby_word(object, layout->array.length);
    if (!ruby_has_type(object, RUBY_TYPE_MASK, RUBY_TYPE_ARRAY) || index >= length)
        return 0;
    uint64_t items =
        is_embedded ? array + layout->array.items : ruby_word(object, layout->array.pointer);
    return live_peek_word(heap->process, items + index * RUBY_WORD);
}

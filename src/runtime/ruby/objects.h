/* Decodes Ruby's objects, whether a plan copied them or they are read now. */
#pragma once

#include "base/cursor.h"
#include "process/live.h"
#include "runtime/ruby/layout.h"

struct ruby_heap {
    struct live_process *process;
    const struct ruby_layout *layout;
};

/* Room for the start of one structure, and for one text. */
struct ruby_bytes {
    uint8_t bytes[RUBY_MAX_STRUCTURE_SIZE];
};

struct ruby_text {
    char text[RUBY_MAX_TEXT_SIZE + 1];
};

/* These give 0 past the end of the bytes. */
static inline uint64_t ruby_word(struct cursor bytes, size_t offset)
{
    cursor_bytes(&bytes, offset);
    return cursor_u64(&bytes);
}

static inline uint32_t ruby_u32(struct cursor bytes, size_t offset)
{
    cursor_bytes(&bytes, offset);
    return cursor_u32(&bytes);
}

static inline bool ruby_has_type(struct cursor object, uint32_t mask, uint32_t type)
{
    return (ruby_word(object, 0) & mask) == type;
}

/* Whether it has outlived a garbage collection, and so has not just taken another's place. Before
 * 3.3 the flags count its age, and an object can be promoted a collection before its strings. */
static inline bool ruby_is_old(const struct ruby_layout *layout, struct cursor object)
{
    return ruby_word(object, 0) & layout->object.old;
}

/* The cursor is over `room`, and is empty if the memory cannot be read. */
struct cursor ruby_read(const struct ruby_heap *heap, uint64_t address, size_t size,
                        struct ruby_bytes *room);

/* Its length, cut to RUBY_MAX_TEXT_SIZE. */
size_t ruby_string_length(const struct ruby_layout *layout, struct cursor string);

/* False if there is no string at the address, or if it had to be old and is not. */
bool ruby_read_string(const struct ruby_heap *heap, uint64_t address, bool must_be_old,
                      struct ruby_text *text);

/* A string as a plan copied it. */
struct ruby_copied_string {
    struct cursor object;
    struct cursor bytes;
};

/* False if it was no string, or its bytes could not be copied. */
bool ruby_take_string(const struct ruby_heap *heap, const struct ruby_copied_string *string,
                      struct ruby_text *text);

/* 0 if there is no array at the address, or it is too short. */
uint64_t ruby_read_item(const struct ruby_heap *heap, uint64_t array, uint64_t index);

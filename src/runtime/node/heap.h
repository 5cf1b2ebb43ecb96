/* Reads the objects of V8's heap, as they are at present. An object is given by its tagged pointer.
 * The collector may have moved or freed it, so each function accepts any value. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "runtime/node/layout.h"

enum {
    V8_NO_TYPE = -1,
};

struct v8_heap {
    struct live_process *process;
    struct v8_layout layout;
    struct map types; /* one more than the instance type, by the map */
    /* Set when a pointer leads to no object, as it may while the collector runs. A reader clears it
     * first, and keeps nothing that it has read if it is set afterwards. */
    bool has_failed;
};

/* V8's include/v8-internal.h has the tags. */
static inline bool v8_is_object(uint64_t word)
{
    return word % V8_WORD == 1 && word >> 16 && !(word >> 47);
}

/* The object of a strong or a weak reference, or 0. */
static inline uint64_t v8_strong(uint64_t word)
{
    return v8_is_object(word & ~2ULL) ? word & ~2ULL : 0;
}

static inline int32_t v8_smi(uint64_t word)
{
    return (int32_t)(word >> 32);
}

/* These give 0 if they cannot read. */
uint64_t v8_field(struct v8_heap *heap, uint64_t object, int64_t offset);
uint64_t v8_item(struct v8_heap *heap, uint64_t array, int64_t index);

bool v8_read(struct v8_heap *heap, uint64_t object, int64_t offset, void *into, size_t size);

int v8_map_type(struct v8_heap *heap, uint64_t map);
int v8_type(struct v8_heap *heap, uint64_t object);

/* Appends the bytes of an array that starts with their number, and has them at `offset`. */
bool v8_append_bytes(struct v8_heap *heap, uint64_t array, int32_t offset, struct buffer *bytes);

/* Takes a string's characters in pieces, each of `width` bytes. */
struct v8_text_sink {
    void (*take)(struct v8_text_sink *sink, const uint8_t *bytes, size_t count, size_t width);
};

/* Gives at most `limit` characters. False if it is no string, or cannot be read. */
bool v8_read_string(struct v8_heap *heap, uint64_t string, size_t limit, struct v8_text_sink *sink);

/* Appends the start of a string, as UTF-8, or nothing for undefined or a number. */
void v8_append_name(struct v8_heap *heap, uint64_t string, struct buffer *text);

void v8_heap_deinit(struct v8_heap *heap);

/* A growable byte buffer, for building text and records. A zeroed buffer is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/heap.h"

struct buffer {
    uint8_t *bytes;
    size_t size;
    size_t capacity;
};

/* Adds `size` uninitialised bytes and returns them. They move when the buffer next grows. */
NEVER_NULL uint8_t *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_append_byte(struct buffer *buffer, uint8_t byte);
void buffer_append_u32(struct buffer *buffer, uint32_t value);
void buffer_append_uleb128(struct buffer *buffer, uint64_t value);
void buffer_append_sleb128(struct buffer *buffer, int64_t value);

/* Appends `value` divided by ten to the power of `decimals`, exactly and without trailing zeros. */
void buffer_append_decimal(struct buffer *buffer, uint64_t value, unsigned decimals);
PRINTF_LIKE(2, 3) void buffer_format(struct buffer *buffer, const char *format, ...);

/* The bytes, followed by a NUL that `size` does not count. Freeing the result in place of calling
 * buffer_deinit takes the storage over. */
NEVER_NULL char *buffer_string(struct buffer *buffer);

void buffer_deinit(struct buffer *buffer);

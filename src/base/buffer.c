#include "base/buffer.h"

#include <stdbool.h>
#include <string.h>

#include "base/array.h"

uint8_t *buffer_extend(struct buffer *buffer, size_t size)
{
    buffer->bytes = array_grow(buffer->bytes, &buffer->capacity, buffer->size + size, 1);
    buffer->size += size;
    return buffer->bytes + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_extend(buffer, size), bytes, size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    *buffer_extend(buffer, 1) = byte;
}

void buffer_append_u32(struct buffer *buffer, uint32_t value)
{
    buffer_append(buffer, &value, sizeof(value));
}

void buffer_append_uleb128(struct buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_append_byte(buffer, (uint8_t)(value | 0x80));
    buffer_append_byte(buffer, (uint8_t)value);
}

void buffer_append_sleb128(struct buffer *buffer, int64_t value)
{
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        buffer_append_byte(buffer, (uint8_t)(value | 0x80));
    buffer_append_byte(buffer, (uint8_t)(value & 0x7f));
}

void buffer_append_decimal(struct buffer *buffer, uint64_t value, unsigned decimals)
{
    for (; decimals && value % 10 == 0; decimals--)
        value /= 10;
    size_t digits = 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        digits++;
    size_t size = MAX(digits, decimals + 1) + (decimals > 0);
    uint8_t *text = buffer_extend(buffer, size);
    for (size_t at = size; at-- > 0;) {
        bool is_point = decimals && at == size - 1 - decimals;
        text[at] = is_point ? '.' : (uint8_t)('0' + value % 10);
        value /= is_point ? 1 : 10;
    }
}

void buffer_format(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = heap_format_list(format, arguments);
    va_end(arguments);
    buffer_append_text(buffer, text);
    free(text);
}

char *buffer_string(struct buffer *buffer)
{
    buffer_append_byte(buffer, 0);
    buffer->size--;
    return (char *)buffer->bytes;
}

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}

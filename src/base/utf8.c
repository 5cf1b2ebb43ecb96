#include "base/utf8.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    HIGH_SURROGATE = 0xa0, /* the second of its three bytes, but for four bits of its value */
    LOW_SURROGATE = 0xb0,
    SURROGATE_BYTES = 3,
};

static bool is_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

static bool is_surrogate(const uint8_t *at, uint8_t half)
{
    return at[0] == 0xed && (at[1] & 0xf0) == half && is_continuation(at[2]);
}

static uint32_t surrogate_bits(const uint8_t *at)
{
    return (at[1] & 0x0fU) << 6 | (at[2] & 0x3fU);
}

size_t utf8_from_modified(char *text)
{
    uint8_t *to = (uint8_t *)text;
    for (const uint8_t *from = to; *from;) {
        if (is_surrogate(from, HIGH_SURROGATE) &&
            is_surrogate(from + SURROGATE_BYTES, LOW_SURROGATE)) {
            uint32_t code =
                0x10000 + (surrogate_bits(from) << 10 | surrogate_bits(from + SURROGATE_BYTES));
            from += 2L * SURROGATE_BYTES;
            *to++ = (uint8_t)(0xf0 | code >> 18);
            for (int shift = 12; shift >= 0; shift -= 6)
                *to++ = 0x80 | (code >> shift & 0x3f);
        } else if (is_surrogate(from, HIGH_SURROGATE) || is_surrogate(from, LOW_SURROGATE)) {
            from += SURROGATE_BYTES;
            *to++ = 0xef;
            *to++ = 0xbf;
            *to++ = 0xbd;
        } else if (from[0] == 0xc0 && from[1] == 0x80) {
            from += 2;
            *to++ = '\\';
            *to++ = '0';
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
    return (size_t)(to - (uint8_t *)text);
}

void utf8_cut(char *text, size_t limit)
{
    const uint8_t *bytes = (const uint8_t *)text;
    if (!limit || strnlen(text, limit) < limit)
        return;
    size_t last = limit - 1;
    while (last && limit - last < 4 && is_continuation(bytes[last]))
        last--;
    uint8_t lead = bytes[last];
    size_t size = lead >= 0xf8 ? 1U : 1U + (lead >= 0xc0) + (lead >= 0xe0) + (lead >= 0xf0);
    size_t end = last + size > limit ? last : limit;
    if (end >= SURROGATE_BYTES && is_surrogate(bytes + end - SURROGATE_BYTES, HIGH_SURROGATE))
        end -= SURROGATE_BYTES;
    text[end] = '\0';
}

void utf8_append(struct buffer *text, uint32_t code)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    if (code >> 11 == 0xd800 >> 11 || code > 0x10ffff)
        code = 0xfffd;
    unsigned more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_append_byte(text, (uint8_t)(leads[more] | code >> 6 * more));
    while (more--)
        buffer_append_byte(text, 0x80 | (code >> 6 * more & 0x3f));
}

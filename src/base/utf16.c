#include "base/utf16.h"

#include "base/utf8.h"

void utf16_append(struct cursor *units, struct buffer *text)
{
    for (uint32_t code; units->left >= 2 && (code = cursor_u16(units));) {
        if (code >> 11 == 0xd800 >> 11) {
            struct cursor rest = *units;
            uint32_t low = cursor_u16(&rest);
            bool is_pair = code < 0xdc00 && low >> 10 == 0xdc00 >> 10;
            code = is_pair ? 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)) : 0xfffd;
            if (is_pair)
                *units = rest;
        }
        utf8_append(text, code);
    }
}

bool utf16_has_bom(struct cursor bytes)
{
    return cursor_u16(&bytes) == 0xfeff;
}

void utf16_append_file(struct cursor bytes, struct buffer *text)
{
    if (utf16_has_bom(bytes)) {
        cursor_u16(&bytes);
        utf16_append(&bytes, text);
        return;
    }
    if (bytes.left >= 3 && memcmp(bytes.next, "\xef\xbb\xbf", 3) == 0)
        cursor_bytes(&bytes, 3);
    buffer_append(text, bytes.next, bytes.left);
}

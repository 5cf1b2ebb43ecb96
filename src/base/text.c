#include "base/text.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

enum {
    INVALID = -1,
};

struct code_range {
    int32_t first;
    int32_t last;
};

/* Controls, line separators, and the invisible characters that set the direction of text. */
static const struct code_range hidden[] = {
    {0x0000, 0x001f}, {0x007f, 0x009f}, {0x061c, 0x061c}, {0x200b, 0x200b},
    {0x200e, 0x200f}, {0x2028, 0x202e}, {0x2060, 0x206f}, {0xfeff, 0xfeff},
};

/* East Asian scripts and emoji. These are the main blocks that Unicode's UAX #11 gives as wide or
 * fullwidth. */
static const struct code_range wide[] = {
    {0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},   {0xf900, 0xfaff},
    {0xff00, 0xff60}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd},
};

static bool within(const struct code_range *ranges, size_t count, int32_t code)
{
    for (size_t index = 0; index < count && code >= ranges[index].first; index++) {
        if (code <= ranges[index].last)
            return true;
    }
    return false;
}

/* Returns the size of the first character. The C library decodes only by the user's locale, and
 * what we write must not depend on that. */
static size_t decode(const char *text, int32_t *code)
{
    static const int32_t min[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;
    *code = bytes[0] < 0x80 ? bytes[0] : INVALID;
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return 1;
    size_t size = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    int32_t value = bytes[0] & (0x7f >> size);
    for (size_t index = 1; index < size; index++) {
        if ((bytes[index] & 0xc0) != 0x80)
            return 1;
        value = value << 6 | (bytes[index] & 0x3f);
    }
    if (value < min[size] || value > 0x10ffff || (value >= 0xd800 && value <= 0xdfff))
        return 1;
    *code = value;
    return size;
}

/* How many of the first bytes no format escapes. */
static size_t count_plain(const char *text)
{
    size_t count = 0;
    while (text[count] >= ' ' && text[count] <= '~' && text[count] != '"' && text[count] != '\\')
        count++;
    return count;
}

static void append_escaped(struct buffer *buffer, const char *text, bool json)
{
    for (size_t size; *text; text += size) {
        int32_t code = ' ';
        size = count_plain(text);
        if (!size)
            size = decode(text, &code);
        if (code == INVALID)
            buffer_format(buffer, json ? "\\\\x%02x" : "\\x%02x", (uint8_t)*text);
        else if (within(hidden, COUNT_OF(hidden), code))
            buffer_format(buffer, json || code >= 0x80 ? "\\u%04x" : "\\x%02x", (unsigned)code);
        else if (json && (code == '"' || code == '\\'))
            buffer_format(buffer, "\\%c", code);
        else
            buffer_append(buffer, text, size);
    }
}

void text_append_visible(struct buffer *buffer, const char *text)
{
    append_escaped(buffer, text, false);
}

void text_append_csv(struct buffer *buffer, const char *text)
{
    CLEANUP(buffer_deinit) struct buffer field = {0};
    char first = text[strspn(text, " ")];
    if (first && strchr("=+-@", first))
        buffer_append_byte(&field, '\'');
    text_append_visible(&field, text);
    /* In many countries a spreadsheet splits fields at semicolons. */
    if (!strpbrk(buffer_string(&field), ",;\"")) {
        buffer_append(buffer, field.bytes, field.size);
        return;
    }
    buffer_append_byte(buffer, '"');
    for (size_t index = 0; index < field.size; index++) {
        if (field.bytes[index] == '"')
            buffer_append_byte(buffer, '"');
        buffer_append_byte(buffer, field.bytes[index]);
    }
    buffer_append_byte(buffer, '"');
}

void text_append_json(struct buffer *buffer, const char *text)
{
    buffer_append_byte(buffer, '"');
    append_escaped(buffer, text, true);
    buffer_append_byte(buffer, '"');
}

/* Steps over as many characters as fit in `columns`, and returns the columns that they take. */
static size_t advance(const char **text, size_t columns)
{
    size_t used = 0;
    while (**text) {
        int32_t code;
        size_t size = decode(*text, &code);
        size_t width = within(wide, COUNT_OF(wide), code) ? 2 : 1;
        if (width > columns - used)
            break;
        used += width;
        *text += size;
    }
    return used;
}

size_t text_width(const char *text)
{
    return advance(&text, SIZE_MAX);
}

size_t text_fit(const char *text, size_t columns)
{
    const char *end = text;
    advance(&end, columns);
    return (size_t)(end - text);
}

/* RFC 4648, section 4. */
void text_append_base64(struct buffer *buffer, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t count = MIN(size - at, 3);
        uint32_t bits = 0;
        for (size_t index = 0; index < count; index++)
            bits |= (uint32_t)bytes[at + index] << (16 - 8 * index);
        uint8_t *group = buffer_extend(buffer, 4);
        for (size_t index = 0; index < 4; index++)
            group[index] = index <= count ? digits[bits >> (18 - 6 * index) & 63] : '=';
    }
}

/* All but the unreserved characters of RFC 3986, section 2.3, are percent-encoded. */
void text_append_url_part(struct buffer *buffer, const char *text)
{
    for (; *text; text++) {
        unsigned char byte = (unsigned char)*text;
        bool is_plain = byte < 0x80 && (isalnum(byte) || strchr("-._~", byte));
        buffer_format(buffer, is_plain ? "%c" : "%%%02X", byte);
    }
}

/* The bytes of `text` that go on one line, which ends at a space if there is one. */
static size_t line_size(const char *text, size_t columns)
{
    size_t fits = text_fit(text, columns);
    for (size_t size = fits; text[fits] && size > fits / 2; size--) {
        if (text[size] == ' ')
            return size;
    }
    return fits;
}

void text_append_paragraph(struct buffer *buffer, const char *label, int margin, const char *text,
                           size_t width, int max_lines)
{
    CLEANUP(buffer_deinit) struct buffer visible = {0};
    text_append_visible(&visible, text);
    const char *rest = buffer_string(&visible);
    size_t columns = width - (size_t)margin;
    for (int line = 1; line <= max_lines && (line == 1 || *rest); line++) {
        const char *end = line == max_lines && text_width(rest) > columns ? "..." : "";
        size_t size = line_size(rest, columns - strlen(end));
        buffer_format(buffer, "%-*s%.*s%s\n", margin, line == 1 ? label : "", (int)size, rest, end);
        rest += size + strspn(rest + size, " ");
    }
}

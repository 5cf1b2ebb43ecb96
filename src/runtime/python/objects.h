/* Reads the objects that name code: strings, and the bytes of line tables. */
#pragma once

#include "base/cursor.h"
#include "runtime/python/layout.h"

/* The fields of a string's state, from the first bit of its kind on
 * (Include/cpython/unicodeobject.h).
 */
enum {
    STRING_KIND = 7, /* the bytes in a character */
    STRING_IS_COMPACT = 8,
    STRING_IS_ASCII = 16,
};

/* The bit of `string_state` at which those begin. */
unsigned python_string_state_shift(const struct python_layout *layout);

/* How much further the characters of any other string lie than those of an ASCII one. */
static inline unsigned python_string_wide_shift(const struct python_layout *layout)
{
    return layout->word_size * (layout->minor < 12 ? 3U : 2U);
}

/* Appends the characters as they are stored, and gives the size of one. 0 if it is no string. */
unsigned python_read_string(struct live_process *process, const struct python_layout *layout,
                            uint64_t address, struct buffer *characters);

/* The same characters as UTF-8, which the caller frees. */
char *python_decode_string(struct cursor characters, unsigned size);

bool python_read_bytes(struct live_process *process, const struct python_layout *layout,
                       uint64_t address, struct buffer *bytes);

/* Whether an object with this header is in use. Freeing one leaves its other members as they were.
 */
bool python_object_is_alive(const struct python_layout *layout, uint64_t address,
                            struct cursor header);

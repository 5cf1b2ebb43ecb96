/* Decodes UTF-16LE, as Windows, Java and .NET store it, on any system. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* Appends UTF-16 text, which ends with a NUL or with the cursor's bytes, as UTF-8. */
void utf16_append(struct cursor *units, struct buffer *text);

/* Whether the bytes start with the byte order mark of UTF-16LE. */
bool utf16_has_bom(struct cursor bytes);
/* Appends a text file without its byte order mark. UTF-16LE is converted, and any other bytes are
 * copied as they are. */
void utf16_append_file(struct cursor bytes, struct buffer *text);

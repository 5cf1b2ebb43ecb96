/* Decodes UTF-16LE, as Windows, Java and .NET store it, on any system. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* Appends UTF-16 text, which ends with a NUL or with the cursor's bytes, as UTF-8. */
void utf16_append(struct cursor *units, struct buffer *text);

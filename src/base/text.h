/* Escapes strings that a target chose, for a terminal, CSV, JSON and URLs.
 *
 * Each function takes any bytes and appends valid UTF-8. A byte that is not UTF-8 reads `\xff`. */
#pragma once

#include <stddef.h>

#include "base/buffer.h"

/* Escapes whatever could move the cursor, end the line or reorder it: `\x1b`, `\u202e`. */
void text_append_visible(struct buffer *buffer, const char *text);

/* One field, visible as above, quoted if need be, and never a formula to a spreadsheet. */
void text_append_csv(struct buffer *buffer, const char *text);

/* One string with its quotes. A parser gets valid UTF-8 back unchanged. */
void text_append_json(struct buffer *buffer, const char *text);

/* One segment of a URL's path, or one value of its query. */
void text_append_url_part(struct buffer *buffer, const char *text);

void text_append_base64(struct buffer *buffer, const uint8_t *bytes, size_t size);

/* Visible text, wrapped at spaces to `width`, with the label in a margin on its left. What does not
 * fit in `max_lines` is replaced by "...". */
void text_append_paragraph(struct buffer *buffer, const char *label, int margin, const char *text,
                           size_t width, int max_lines);

/* The terminal columns that visible text takes, and the bytes of it that fit in `columns`. */
size_t text_width(const char *text);
size_t text_fit(const char *text, size_t columns);

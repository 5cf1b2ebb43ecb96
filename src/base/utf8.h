/* Writes UTF-8, and turns names that are nearly UTF-8 into it. Strings are changed in place. */
#pragma once

#include "base/buffer.h"

/* Appends one character. A surrogate, or a number past Unicode's last, becomes U+FFFD. */
void utf8_append(struct buffer *text, uint32_t code);

/* Converts Java's modified UTF-8 (JVM specification, 4.4.7), in which a character above U+FFFF is
 * two surrogates of three bytes each, and NUL is two bytes. A NUL becomes the text `\0`, and a lone
 * surrogate U+FFFD. UTF-8 stays as it is. Returns the new length. */
size_t utf8_from_modified(char *text);

/* Cuts the text to at most `limit` bytes. A text that reaches the limit may have been cut there
 * before, so it loses a last character that is incomplete, in UTF-8 or in modified UTF-8. */
void utf8_cut(char *text, size_t limit);

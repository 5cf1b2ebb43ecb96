/* Turns names that are nearly UTF-8 into UTF-8. Each function works in place, on a string. */
#pragma once

#include <stddef.h>

/* Converts Java's modified UTF-8 (JVM specification, 4.4.7), in which a character above U+FFFF is
 * two surrogates of three bytes each, and NUL is two bytes. A NUL becomes the text `\0`, and a lone
 * surrogate U+FFFD. UTF-8 stays as it is. Returns the new length. */
size_t utf8_from_modified(char *text);

/* Cuts the text to at most `limit` bytes. A text that reaches the limit may have been cut there
 * before, so it loses a last character that is incomplete, in UTF-8 or in modified UTF-8. */
void utf8_cut(char *text, size_t limit);

/* Patterns in which `*` stands for any text and `?` for one character.
 *
 * Nothing else is special, unlike in fnmatch: brackets are common in names, as in `operator[]`. */
#pragma once

#include <stdbool.h>

bool glob_matches(const char *pattern, const char *text, bool any_case);

/* Whether any of the patterns matches. They are separated by spaces, and NULL stands for none. */
bool glob_matches_any(const char *patterns, const char *text, bool any_case);

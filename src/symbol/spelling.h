/* Rules about how symbols are spelled, which programs and the kernel share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The longest name that we keep. */
enum {
    SPELLING_MAX_LENGTH = 4096
};

/* The length of the name without the suffixes that compilers give to copies and parts of a
 * function, such as ".isra.0" and ".cold". */
size_t spelling_without_clone_suffix(const char *name, size_t length);

/* Between two names for the same code: negative if `name` looks more like the public one, and
 * positive if `other` does. `bias` is the caller's own preference, which counts for less than
 * leading underscores and for more than length. */
int spelling_compare_aliases(const char *name, const char *other, int bias);

/* Whether two names of the same code look like one function's, as `malloc` and `__libc_malloc` do,
 * or `open` and `open64`. */
bool spelling_suggests_alias(const char *name, const char *other);

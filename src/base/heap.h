/* Allocation that never returns NULL. The caller frees each result with free().
 *
 * Running out of memory ends the program. That is safe, since the target depends on nothing of ours
 * and a recording is readable wherever it is cut. Code that takes a size from its input checks it
 * first. */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include "base/compiler.h"

#define NEVER_NULL RETURNS_NONNULL MUST_CHECK

/* Zeroed room for `count` items of `size` bytes. */
NEVER_NULL void *heap_allocate(size_t count, size_t size);
NEVER_NULL void *heap_resize(void *block, size_t count, size_t size);
NEVER_NULL char *heap_string(const char *text);
NEVER_NULL PRINTF_LIKE(1, 2) char *heap_format(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1, 0) char *heap_format_list(const char *format, va_list arguments);

static inline void heap_free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

/* Frees a local pointer when it leaves its scope. */
#define AUTO_FREE CLEANUP(heap_free_pointer)

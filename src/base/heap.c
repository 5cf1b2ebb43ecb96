#include "base/heap.h"

#include <stdio.h>
#include <string.h>

#include "base/wording.h"

static void *checked(void *block)
{
    if (block)
        return block;
    /* The one message from outside src/cli: an error object would need memory. */
    fprintf(stderr, "stackout: cannot go on: out of memory\n  %s\n", wording_more_memory);
    fflush(stderr);
    _Exit(EXIT_FAILURE);
}

void *heap_allocate(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *heap_resize(void *block, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return checked(NULL);
    return checked(realloc(block, MAX(bytes, 1)));
}

char *heap_string(const char *text)
{
    return checked(strdup(text));
}

char *heap_format_list(const char *format, va_list arguments)
{
    char *text;
    return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *heap_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = heap_format_list(format, arguments);
    va_end(arguments);
    return text;
}

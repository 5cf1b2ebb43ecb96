/* Tells what a file is from its first bytes, so that a command can name one that it cannot read. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    FILE_KIND_PREFIX_SIZE = 4096,
};

struct file_kind {
    const char *name;   /* such as "a perf.data file" */
    const char *remedy; /* what to do with such a file; NULL if there is nothing to suggest */
    bool is_input;      /* some command or flag reads it */
    bool is_importable;
};

/* NULL if the bytes are of no known kind, or there are none. */
const struct file_kind *file_kind_of(const uint8_t *bytes, size_t size);

/* String interning: each distinct byte string gets a small number and one stable copy. A zeroed
 * table is empty.
 *
 * The empty string is number 0, and the others count up from 1 in order of insertion. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/array.h"
#include "base/map.h"

struct interned {
    const char *bytes;
    size_t size;
};

struct intern_table {
    ARRAY(struct interned) entries; /* number 1 is at index 0 */
    struct map numbers;
    struct arena storage;
};

uint32_t intern_bytes(struct intern_table *table, const void *bytes, size_t size);

/* NULL counts as "". */
uint32_t intern_string(struct intern_table *table, const char *text);

/* Looks up without inserting. 0 if the text is absent. */
uint32_t intern_find(const struct intern_table *table, const char *text);

/* The table's copy, followed by a NUL and aligned as the arena's are. It lives until deinit. */
const char *intern_get(const struct intern_table *table, uint32_t number);

void intern_deinit(struct intern_table *table);

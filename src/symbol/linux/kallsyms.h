/* The kernel's functions, as /proc/kallsyms lists them. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* A zeroed table is empty. */
struct kallsyms {
    uint64_t base;
    uint64_t text_end;
    ARRAY(struct kallsyms_entry) entries;
    struct buffer names;
};

/* The address of _stext, from the first few lines. It is an error if the addresses are hidden. */
MUST_CHECK struct error *kallsyms_read_base(const char *path, uint64_t *base);

/* Says which table takes a symbol, or NULL for none. `owner` is a module's name, or "" for the
 * kernel's own image. */
struct kallsyms_sorter {
    struct kallsyms *(*table_for)(struct kallsyms_sorter *sorter, const char *owner,
                                  uint64_t address);
};

/* Fills tables that have only their base. Each then needs kallsyms_finish. */
MUST_CHECK struct error *kallsyms_read(const char *path, struct kallsyms_sorter *sorter);
void kallsyms_finish(struct kallsyms *table);

/* The name of the function that holds the address, which lasts until deinit, or NULL. */
const char *kallsyms_find(const struct kallsyms *table, uint64_t address, uint64_t *start);

void kallsyms_deinit(struct kallsyms *table);

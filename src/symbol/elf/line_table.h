/* One unit's table from addresses to source lines, in DWARF 2 to 5.
 *
 * libdw's own reader merges all sequences by address. That mixes the lines of functions that the
 * linker dropped, which start at 0, with those of real code. It also takes thrice the memory. */
#pragma once

#include "base/arena.h"
#include "symbol/elf/debug_view.h"
#include "symbol/range_index.h"

struct line_file {
    const char *name;
    uint64_t folder;
};

struct line_file_list {
    ARRAY(struct line_file) entries;
};

struct line_sequence {
    size_t end_row; /* one past its last */
    uint64_t end_address;
    uint32_t opening_line; /* for a function in a section of its own, about where it is declared */
};

/* A zeroed table is empty. It borrows its strings from the view. */
struct line_table {
    struct line_file_list folders; /* the first is where the compiler ran */
    struct line_file_list files;
    ARRAY(struct line_row) rows;
    ARRAY(struct line_sequence) sequences;
    struct range_index by_address;
};

/* Keeps whatever comes before any damage. `compile_folder` may be NULL. */
void line_table_read(struct line_table *table, const struct debug_view *view, uint64_t offset,
                     const char *compile_folder);

/* Sets the location's file, in `arena`, and its line, if the table has the address. */
void line_table_find(const struct line_table *table, uint64_t address, struct arena *arena,
                     struct location *location);

/* The same for one of the functions that the linker folded, each of which has a sequence of its own
 * at the same addresses. */
void line_table_find_declared_at(const struct line_table *table, uint64_t address,
                                 uint64_t declaration_line, struct arena *arena,
                                 struct location *location);

/* How many sequences have the address. */
size_t line_table_count_sequences(const struct line_table *table, uint64_t address);

/* The path of the file with that number, in `arena`, or "". */
const char *line_table_path(const struct line_table *table, uint64_t number, struct arena *arena);

void line_table_deinit(struct line_table *table);

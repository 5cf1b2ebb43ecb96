/* The functions in a module's symbol tables, merged, with the best name for each. */
#pragma once

#include "format/elf/elf_symtab.h"

struct symbol {
    uint64_t start;   /* first, for array_count_up_to */
    const char *name; /* as in the file */
    uint32_t size;
    bool has_size;      /* if not, `size` is only the most that it could be */
    uint8_t visibility; /* how widely the name is known, higher for wider */
    uint8_t rank;
};

/* A zeroed table is empty. Add to it, finish it once, and then search it. It borrows the names. */
struct symbol_table {
    ARRAY(struct symbol) symbols;
    ARRAY(struct symbol) aliases; /* the other names of those, in the same order */
    struct error *shortage;       /* why some symbols did not fit into memory, or NULL */
    bool is_of_variables;         /* in place of functions */
};

/* Each returns whether the file had any such function. */
bool symbol_table_add_dynamic(struct symbol_table *table, const struct elf_file *file);
bool symbol_table_add_static(struct symbol_table *table, const struct elf_file *file);

void symbol_table_finish(struct symbol_table *table);

/* The innermost symbol that holds the address, or NULL. */
const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

/* The other symbols of the same start and size. A name may be among them more than once. */
const struct symbol *symbol_table_aliases(const struct symbol_table *table,
                                          const struct symbol *symbol, size_t *count);

/* Neither a label nor an indirect function, and with a name that can be used. */
bool symbol_is_plain_function(const struct symbol *symbol);
bool symbol_is_weak_or_old(const struct symbol *symbol);

void symbol_table_deinit(struct symbol_table *table);

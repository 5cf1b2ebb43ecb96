/* Every symbol of a binary's functions, aliases included, for choosing functions by name. */
#pragma once

#include "base/intern.h"
#include "symbol/elf/debug_file.h"

enum function_role {
    FUNCTION_ENTRY,
    FUNCTION_COLD_PART,  /* jumped to, from the middle of its function */
    FUNCTION_SPLIT_PART, /* what was left when the function's first lines were inlined */
    FUNCTION_RESOLVER,   /* picks the function of that name when the binary is loaded */
};

struct listed_function {
    uint64_t address; /* first, for array_count_up_to */
    uint64_t size;
    const char *symbol; /* as in the file */
    enum function_role role;
};

struct function_list {
    ARRAY(struct listed_function) functions; /* by address */
    const struct elf_file *binary;
    struct debug_file debug;
    struct elf_file *embedded;
    bool is_go;
};

/* It borrows `binary`. */
void function_list_init(struct function_list *list, const struct elf_file *binary,
                        const struct elf_origin *origin, const struct symbol_search *search);
void function_list_deinit(struct function_list *list);

/* The name that reports would give it, which lasts as long as the list and the arena. */
const char *function_list_name(const struct function_list *list,
                               const struct listed_function *function, struct arena *arena);

/* A function that holds the address, or NULL. */
const struct listed_function *function_list_find(const struct function_list *list,
                                                 uint64_t address);

/* Adds the names of the functions that DWARF says were inlined, as far as it gets by `deadline`. */
void function_list_inlined(const struct function_list *list, const struct elf_origin *origin,
                           const struct symbol_search *search, uint64_t deadline,
                           struct intern_table *names);

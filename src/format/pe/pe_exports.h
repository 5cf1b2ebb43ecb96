/* The symbols that a PE image exports. */
#pragma once

#include "format/pe/pe_file.h"

/* Its name points into the image, and need not end with a NUL. */
struct pe_symbol {
    uint64_t address;
    const char *name;
    uint32_t length; /* 0 where code begins that has no name */
    bool is_function;
    bool is_export;
    bool is_local;
};

struct pe_symbol_list {
    ARRAY(struct pe_symbol) symbols;
    bool is_of_variables; /* it takes the sections that hold no code, in place of the others */
};

enum {
    PE_MAX_NAME_LENGTH = 4096
};

/* Appends those in sections of code, in no order. */
void pe_exports_read(const struct pe_file *file, struct pe_symbol_list *list);

/* The address of an exported function or variable, or 0. */
uint32_t pe_exports_find(const struct pe_file *file, const char *name);

/* Appends a symbol if it lies in a section of code. Its name ends with a NUL or with `name`. */
void pe_symbol_list_add(struct pe_symbol_list *list, const struct pe_file *file,
                        struct pe_symbol symbol, struct cursor name);

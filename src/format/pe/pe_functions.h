/* The exception directory of an x64 image, which lists every function that has a frame. */
#pragma once

#include "format/pe/pe_file.h"

/* A RUNTIME_FUNCTION. */
struct pe_function {
    uint32_t start;
    uint32_t end;
    uint32_t unwind_info;
};

struct pe_function pe_function_read(struct cursor *bytes);

bool pe_function_find(const struct pe_file *file, uint32_t address, struct pe_function *function);

/* The entries, for pe_function_read. None in an x86 image. */
struct cursor pe_function_table(const struct pe_file *file);

/* For a part that was split off a function, the entry of the function's first part. Otherwise the
 * entry itself. */
struct pe_function pe_function_primary(const struct pe_file *file, struct pe_function function);

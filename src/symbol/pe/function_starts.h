/* Finds where functions start in code that no table describes: all 32-bit code, and 64-bit leaf
 * functions. It decodes that code twice, from start to end, when it is first asked. */
#pragma once

#include "arch/function_bounds.h"
#include "format/pe/pe_file.h"

/* A zeroed one is ready. */
struct function_starts {
    bool is_read;
    inferred_function_list functions; /* sorted */
};

/* NULL outside the image's code. The image must be the same in each call. */
const struct inferred_function *function_starts_find(struct function_starts *starts,
                                                     const struct pe_file *image, uint32_t address);

void function_starts_deinit(struct function_starts *starts);

/* The incremental link table (ILT). With /INCREMENTAL, which /DEBUG implies, MSVC's linker starts
 * the code with a jump to each function, and calls and exports lead to those jumps. */
#pragma once

#include "format/pe/pe_file.h"

/* Empty if the image has none. */
struct pe_range pe_thunks_find_table(const struct pe_file *file);

/* False if the address is not in the table. */
bool pe_thunks_find(const struct pe_file *file, struct pe_range table, uint32_t address,
                    uint32_t *start, uint32_t *target);

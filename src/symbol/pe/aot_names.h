/* Names the .NET methods in a PE image that NativeAOT compiled. */
#pragma once

#include "format/clr/aot_methods.h"
#include "format/pe/pe_file.h"

/* Returns what to log about the image, or NULL if it is not NativeAOT's. It borrows the image. */
const char *pe_aot_load(struct aot_methods *methods, const struct pe_file *file);

/* The name, in `arena`, of the method whose main body holds the address, or NULL. */
const char *pe_aot_find(const struct aot_methods *methods, const struct pe_file *file,
                        uint32_t address, struct arena *arena, uint32_t *start);

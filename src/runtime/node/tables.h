/* Two constant tables of V8 that most builds have no symbol for, so they are found by what they
 * hold. Each search reads a few MB of the binary. */
#pragma once

#include "runtime/node/heap.h"
#include "runtime/node/positions.h"

/* The address of the table of the builtins' names, or 0. */
uint64_t v8_find_builtin_names(struct v8_heap *heap);

/* The name of the builtin with that number, which the caller frees, or NULL. */
char *v8_read_builtin_name(struct v8_heap *heap, uint64_t table, size_t number);

/* The count stays 0 if they are not found. */
void v8_find_bytecode_sizes(struct v8_heap *heap, struct v8_bytecode_sizes *sizes);

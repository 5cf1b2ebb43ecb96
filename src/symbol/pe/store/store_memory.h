/* What the searches of one run have said or given up on, so that none does it twice. Any thread may
 * call it. Each function accepts NULL, which remembers nothing. */
#pragma once

#include <stdbool.h>

struct store_memory;

struct store_memory *store_memory_create(void);
void store_memory_destroy(struct store_memory *memory);

bool store_memory_has(struct store_memory *memory, const char *fact);

/* Returns whether the fact is new. */
bool store_memory_add(struct store_memory *memory, const char *fact);

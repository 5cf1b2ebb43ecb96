/* What the searches of one run have said or given up on, so that none does it twice. Any thread may
 * call it. Each function accepts NULL, which remembers nothing. */
#pragma once

#include <stdbool.h>

struct seen_set;

struct seen_set *seen_set_create(void);
void seen_set_destroy(struct seen_set *seen);

bool seen_set_has(struct seen_set *seen, const char *key);

/* Returns whether the fact is new. */
bool seen_set_add(struct seen_set *seen, const char *key);

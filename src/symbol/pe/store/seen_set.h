/* A set of strings that the searches of one run share: the messages logged, the URLs fetched and
 * the servers that failed, so that none is repeated. Any thread may call it. Each function accepts
 * NULL, which remembers nothing. */
#pragma once

#include <stdbool.h>

struct seen_set;

struct seen_set *seen_set_create(void);
void seen_set_destroy(struct seen_set *seen);

bool seen_set_has(struct seen_set *seen, const char *key);

/* Returns whether the key is new. */
bool seen_set_add(struct seen_set *seen, const char *key);

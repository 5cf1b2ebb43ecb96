/* Reads _NT_SYMBOL_PATH, and tells what kind of place a path or a URL is. */
#pragma once

#include <stdbool.h>

#include "base/arena.h"

/* Each folder, share and URL in the variable, in its order, and then NULL. */
const char **store_path_places(struct arena *storage);

bool store_path_is_url(const char *place);

/* A URL, or a path that Windows would ask another machine for. */
bool store_path_is_remote(const char *place);

/* Whether a path that a target chose is safe to open: it leads to no share and no device. */
bool store_path_is_local(const char *path);

/* Whether a name that a target chose is that of an ordinary file, on either system. */
bool store_path_is_plain_name(const char *name);

/* What follows the last slash of either kind. */
const char *store_path_name(const char *path);

/* Uses the kind of slash that the folder does. The caller frees the result. */
NEVER_NULL char *store_path_join(const char *folder, const char *name);

/* What the store needs from the file system. Each OS implements it in one file. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Whether the path is on a drive letter that stands for a share. */
bool store_disk_is_mapped(const char *path);

/* The user's cache of downloads, which may not exist yet, or NULL. The caller frees it. */
char *store_disk_cache(void);

/* Makes a folder, and those above it, for this user alone. */
MUST_CHECK struct error *store_disk_make_folder(const char *path);

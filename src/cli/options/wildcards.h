/* Expands `*` and `?` in a path, which cmd and PowerShell leave to the program. */
#pragma once

#include "os/folder.h"

/* Adds the paths that match, in order. A path that exists, or has no wildcard, stands for itself.
 * False if nothing matches. */
bool wildcards_expand(const char *pattern, folder_names *paths);

/* Replaces a file atomically, so that a reader or a crash finds the old or the new one, whole. Each
 * OS implements it. Errors are the failed step alone. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* The file that a path leads to through any links, or else the path. The caller frees it. */
NEVER_NULL char *file_replacement_resolve(const char *path);

/* Whether a process has the file open for writing. Where the system does not tell, a file that has
 * just changed counts as open. */
bool file_replacement_has_writer(const char *path);

/* Gives a new file the permissions and the modification time of the one at `path`. Call it after
 * the last write. */
MUST_CHECK struct error *file_replacement_inherit(FILE *file, const char *own_path,
                                                  const char *path);

/* Waits until the file's bytes are on the disk. */
MUST_CHECK struct error *file_replacement_sync(FILE *file);

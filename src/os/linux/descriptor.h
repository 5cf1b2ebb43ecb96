/* File descriptors, and opening files whose names an untrusted process chose. */
#pragma once

#include <unistd.h>

#include "base/buffer.h"

static inline void descriptor_close_pointer(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

/* Closes a local descriptor when it leaves its scope, unless it is negative. */
#define AUTO_CLOSE CLEANUP(descriptor_close_pointer)

/* These open a regular file for reading, and return a descriptor that the caller closes, or a
 * negative errno. Anything else, such as a FIFO or a device, is refused without being opened. */
int descriptor_open_regular(const char *path);

/* Resolves `path` and every link in it as if the directory `root` were "/". */
int descriptor_open_in_root(int root, const char *path);

/* Likewise, but it gives an O_PATH descriptor of a file of any kind. */
int descriptor_find_in_root(int root, const char *path);

/* Appends a whole file, such as one of /proc. Returns 0 or an errno. */
int descriptor_read_file(const char *path, struct buffer *contents);

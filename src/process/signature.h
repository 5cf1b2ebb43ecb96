/* How a list of processes tells which runtime each one has: by the name of a mapped file. */
#pragma once

#include "base/array.h"

/* A runtime's own list ends with a zeroed one. */
struct runtime_signature {
    const char *pattern; /* for fnmatch on Linux, and for glob_matches on Windows */
    const char *key;     /* a stable word for scripts, such as "java" */
    /* What the file must export, or NULL. On Linux the program must, and a name that starts with a
     * dot is that of a section which it must have. */
    const char *symbol;
};

typedef ARRAY(struct runtime_signature) signature_list;

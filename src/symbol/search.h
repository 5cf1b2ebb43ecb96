/* Where to look for debug files, beyond the usual places. It borrows all that it points to. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"
#include "base/log.h"

/* Debug files that came along with a trace, as in a zip. Any thread may call it. */
struct file_bundle {
    /* Appends the bytes of the file that is number `index` among those of that name, in any letter
     * case and in any folder. False if there is no such file. */
    bool (*read)(struct file_bundle *bundle, const char *name, size_t index, struct buffer *bytes);
    const char *origin; /* follows a file's name in messages; NULL for "in the archive" */
};

struct seen_set;

struct symbol_search {
    const char *const *folders; /* from --symbols, searched first */
    size_t folder_count;
    bool use_network;           /* ask the servers in DEBUGINFOD_URLS */
    const char *const *servers; /* URLs of symbol servers for Windows, from --symbol-server */
    size_t server_count;
    struct file_bundle *bundle; /* or NULL */
    /* The modules ran on this machine, so the paths that they give lead to their own files. */
    bool is_local;
    struct seen_set *seen; /* messages logged and servers that failed; may be NULL */
    uint64_t deadline;     /* for PDBs that are being created, by os_monotonic_time; or 0 */
    struct log *log;
};

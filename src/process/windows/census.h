/* Every running process at one moment, from one call that needs access to none of them. */
#pragma once

#include "base/buffer.h"
#include "os/windows/api.h"

enum {
    CENSUS_IDLE_PID = 0,
    CENSUS_SYSTEM_PID = 4,
};

struct census_entry {
    uint32_t pid;
    uint32_t parent; /* it may have exited, and its id may be another's by now */
    uint32_t session;
    uint64_t created;
    const wchar_t *name; /* not terminated, and valid until the next census_take */
    int name_length;
    void *information; /* its SYSTEM_PROCESS_INFORMATION, which lasts as long as the name */
};

/* A zeroed one is empty. Taking it again reuses its storage. */
struct census {
    ARRAY(struct census_entry) entries; /* the oldest first, so a parent precedes its children */
    struct buffer reply;
    LONG(WINAPI *query)(int kind, void *reply, ULONG size, ULONG *needed);
};

/* After an error it has no entries. */
MUST_CHECK struct error *census_take(struct census *census);
void census_deinit(struct census *census);

/* NULL if there is no such process. */
const struct census_entry *census_find(const struct census *census, uint32_t pid);

/* The name of its program's file, such as "w3wp.exe". The caller frees it. */
NEVER_NULL char *census_name(const struct census_entry *entry);

/* Every running process at one moment, from one call that needs access to none of them. */
#pragma once

#include "base/buffer.h"
#include "os/windows/api.h"

enum {
    IDLE_PID = 0,
    SYSTEM_PID = 4,
};

struct process_snapshot_entry {
    uint32_t pid;
    uint32_t parent; /* it may have exited, and its id may be another's by now */
    uint32_t session;
    uint64_t created;
    const wchar_t *name; /* not terminated, and valid until the next process_snapshot_take */
    int name_length;
    void *information; /* its SYSTEM_PROCESS_INFORMATION, which lasts as long as the name */
};

/* A zeroed one is empty. Taking it again reuses its storage. */
struct process_snapshot {
    ARRAY(struct process_snapshot_entry)
    entries; /* the oldest first, so a parent precedes its children */
    struct buffer reply;
    LONG(WINAPI *query)(int kind, void *reply, ULONG size, ULONG *needed);
};

/* After an error it has no entries. */
MUST_CHECK struct error *process_snapshot_take(struct process_snapshot *snapshot);
void process_snapshot_deinit(struct process_snapshot *snapshot);

/* NULL if there is no such process. */
const struct process_snapshot_entry *process_snapshot_find(const struct process_snapshot *snapshot,
                                                           uint32_t pid);

/* The name of its program's file, such as "w3wp.exe". The caller frees it. */
NEVER_NULL char *process_snapshot_name(const struct process_snapshot_entry *entry);

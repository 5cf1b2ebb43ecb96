/* Follows chosen processes and their descendants from one process snapshot to the next. Windows
 * keeps no tree: it notes a parent's id, and may give that id to another process once the parent
 * has gone. */
#pragma once

#include "base/map.h"
#include "process/ids.h"
#include "process/windows/process_snapshot.h"

/* A zeroed one is empty. */
struct family {
    struct map members;     /* as of the last snapshot: by pid, the creation time plus one */
    struct map descendants; /* by pid and creation time. They stay when their parents exit. */
};

struct family_rule {
    bool (*is_chosen)(struct family_rule *rule, const struct process_snapshot_entry *process);
    bool with_children;
    uint32_t our_pid;     /* neither it nor a child of it is ever a member... */
    uint32_t command_pid; /* ...but for this one */
};

/* Appends the members in this snapshot. It asks Windows nothing. */
void family_update(struct family *family, const struct process_snapshot *snapshot,
                   struct family_rule *rule, id_list *pids);
void family_deinit(struct family *family);

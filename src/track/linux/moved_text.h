/* Recognises a binary's code after its process has replaced it with a copy at the same address, in
 * order to put it on huge pages. The copy is anonymous memory or a deleted file, as generated code
 * is. A page counts as the binary's only once its bytes have been compared. */
#pragma once

#include "track/linux/binaries.h"
#include "track/process_table.h"

/* Of one process. It starts zeroed. */
struct moved_text {
    uint64_t spent;      /* of the budget for comparisons, in bytes */
    uint64_t recheck_at; /* a copy may have been half done; 0 if no range awaits that */
    uint64_t recheck_interval;
    uint64_t recheck_start;
    uint64_t recheck_end;
};

/* Adds any mapping from binaries_resolve to the process's code. */
void moved_text_add_mapping(struct moved_text *self, struct tracked_process *process,
                            struct linux_host *host, struct mapping mapping);

/* For code that may have moved before a scan. `neighbour` is a mapping of a file next to the range,
 * which need not be executable, and `owner` is that file's module. */
void moved_text_search(struct moved_text *self, struct tracked_process *process,
                       struct linux_host *host, struct mapping range,
                       const struct mapping_event *neighbour, struct loaded_module *owner);

/* Call it before each sample. */
void moved_text_recheck(struct moved_text *self, struct tracked_process *process,
                        struct linux_host *host, uint64_t time);

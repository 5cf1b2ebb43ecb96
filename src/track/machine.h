/* The part of a tracker that knows one operating system: how its events change processes, and what
 * its addresses mean. It knows binaries, and nothing of runtimes. */
#pragma once

#include "model/event.h"
#include "symbol/search.h"
#include "track/loader.h"
#include "track/process_table.h"
#include "track/snapshot.h"

struct live_process;

struct machine {
    struct process_table processes;

    /* Takes an event that changes state. */
    void (*apply)(struct machine *machine, const struct event *event);

    /* Gives the sample's process, or NULL to drop the sample. In a zeroed snapshot, it fills in the
     * thread and how to read the stack. */
    struct tracked_process *(*resolve)(struct machine *machine, const struct event *sample,
                                       struct snapshot *snapshot);

    /* As the functions of a snapshot, but that they may give a module that is being loaded. */
    struct code_location (*find_code)(struct machine *machine, const struct snapshot *snapshot,
                                      uint64_t address);
    struct code_location (*find_kernel_code)(struct machine *machine,
                                             const struct snapshot *snapshot, uint64_t address);
    struct code_location (*find_variable)(struct machine *machine, const struct snapshot *snapshot,
                                          uint64_t address);

    /* If the thread waits for a lock of the system or of its C library, sets the wait's owner. NULL
     * if the machine reads no locks. */
    void (*find_owner)(struct machine *machine, struct live_process *process, uint32_t tid,
                       struct wait *wait);

    /* A thread of a process that is not tracked, with one reference, or NULL. It may be NULL. */
    struct thread_identity *(*identify_outsider)(struct machine *machine, uint32_t pid,
                                                 uint32_t tid);

    /* As the tracker's. `rescan` and `finish` may be NULL. */
    void (*rescan)(struct machine *machine);
    void (*sweep)(struct machine *machine, uint64_t closed_files);
    void (*finish)(struct machine *machine);
    void (*destroy)(struct machine *machine);
};

/* For the system that we run on; each OS implements it. It borrows both, and asks the loader's
 * host, which must be of that system's kind. */
struct machine *machine_create(struct loader *loader, const struct symbol_search *search);

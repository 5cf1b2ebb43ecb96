/* A sample's thread and the code of its process, as they were at the sample's time. Later events
 * change none of it. track/tracker.h makes snapshots, and finds addresses in them. */
#pragma once

#include "base/cursor.h"
#include "track/identity.h"
#include "track/mapping_tree.h"

struct snapshot {
    /* It holds a reference to it. A runtime that a walk finds may put in one with a better name. */
    struct thread_identity *thread;
    uint64_t time;
    struct cursor copied; /* as in the sample's stack, from which it borrows them */

    bool has_user_stack; /* as registers and bytes, to be unwound */
    /* For a stack that arrived walked, or that has no user frames: */
    enum stack_end walked_end;
    size_t skipped_from; /* these frames are no part of the chain of calls */
    size_t skipped_count;
    bool is_approximate; /* the system followed frame pointers */

    /* No runtime has changed what an address stands for since this time. */
    uint64_t same_code_since;

    /* A walk came to a module that is being loaded. See snapshot_end_walk. */
    bool awaits_load;

    /* The rest is for the tracker. */
    struct tracker *tracker;
    struct mapping_tree code; /* its own copies */
    struct mapping_tree methods;
    struct mapping_tree drivers;
    uint64_t program_serial;
    uint64_t address;        /* at which the thread was running, or 0 if unknown */
    uint8_t word_size;       /* 0 if unknown */
    uint64_t binary_plan_id; /* of the runtime that is compiled into one of its binaries, or 0 */
    bool may_use_runtimes;
    bool has_asked_for_name;           /* of its thread, from a runtime */
    struct process_runtimes *runtimes; /* for the present walk; NULL if none was ever suspected */
};

/* What lies at an address. Every frame takes one, so it is small enough to pass in registers. */
struct code_location {
    struct loaded_module *module; /* NULL if nothing does, or if its module is being loaded */
    uint64_t offset;              /* in the module; for a runtime's code, a token */
};

/* `mapping` may be NULL. */
static inline struct code_location code_location_in(const struct mapping *mapping, uint64_t address)
{
    struct loaded_module *module = mapping ? mapping->owner : NULL;
    return module ? (struct code_location){module, address + mapping->bias}
                  : (struct code_location){0};
}

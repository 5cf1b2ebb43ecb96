/* Finds the runtimes inside the sampled processes, and lets them answer for their own code and
 * threads. It is the part of a tracker that does so, and its functions are as the tracker's. */
#pragma once

#include "runtime/runtime.h"
#include "track/process_table.h"
#include "track/tracker.h"

struct runtimes;

struct runtimes *runtimes_create(const struct tracker_options *options);

/* Accepts NULL. Its loaded modules die with it. */
void runtimes_destroy(struct runtimes *runtimes);

void runtimes_apply(struct runtimes *runtimes, const struct event *event);

/* For a process with a `runtime_address`. The snapshot is that of a sample, or NULL before any. */
void runtimes_attach_compiled(struct runtimes *runtimes, const struct tracked_process *process,
                              struct snapshot *snapshot);

/* Tells the runtimes of the snapshot's process which sample the frames that follow belong to. */
void runtimes_begin_walk(struct runtimes *runtimes, struct snapshot *snapshot);

/* Takes what is mapped at the address, and gives it back unless a runtime claims the code. In that
 * case it also replaces the walker. */
struct code_location runtimes_claim(struct runtimes *runtimes, struct snapshot *snapshot,
                                    uint64_t address, struct code_location mapped,
                                    struct frame_walker **walker);

/* One of the runtimes of a snapshot's process. Start from a zeroed one. */
struct attached_runtime {
    struct runtime *runtime;
    struct loaded_module *module; /* of its frames */
    bool has_plan;                /* which the engine has taken */
    size_t next;
};

/* For a snapshot whose walk has begun. False after the last one. */
bool runtimes_next_attached(const struct snapshot *snapshot, struct attached_runtime *attached);

bool runtimes_poll(struct runtimes *runtimes);
void runtimes_rescan(struct runtimes *runtimes, const id_list *members);
bool runtimes_are_present(const struct runtimes *runtimes);
void runtimes_begin_file(struct runtimes *runtimes);
void runtimes_free_names(struct runtimes *runtimes, size_t open_count);
void runtimes_leave_engine(struct runtimes *runtimes);
void runtimes_finish(struct runtimes *runtimes);

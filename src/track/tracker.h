/* Keeps the state of processes: their mappings, threads and runtimes. It learns from events, and
 * asks its host for the rest, so the same calls and answers always give the same frames. It takes
 * every process that an event names; choosing them is the job of collect/members/members.h.
 *
 * One thread uses a tracker and its snapshots. */
#pragma once

#include "model/copy_plan.h"
#include "model/event.h"
#include "process/host.h"
#include "process/target.h"
#include "symbol/search.h"
#include "track/snapshot.h"

/* A tracker borrows all of this. */
struct tracker_options {
    struct host *host;
    const struct symbol_search *search; /* and its log */
    const struct target *target;
    /* As in the engine's event_source: */
    uint64_t delivery_delay;
    bool system_walks_stacks;
    struct plan_sink *plans;
    /* Without `plans`: the engine, and the way to one that has them. NULL to say nothing. */
    const char *engine;
    const char *plan_advice;
    struct event_sink *runtime_events; /* takes what runtimes report; may be NULL */
    bool is_frugal;                    /* as in struct runtime_host */
};

/* For the system that we run on. */
struct tracker *tracker_create(const struct tracker_options *options);

/* For an ETW trace of any Windows machine. It has no host, so it knows only what the events say. */
struct tracker *tracker_create_for_trace(const struct symbol_search *search,
                                         uint32_t windows_build);

/* Accepts NULL. Release its snapshots first. The loaded modules die with it. */
void tracker_destroy(struct tracker *tracker);

/* Takes an event that changes state. */
void tracker_apply(struct tracker *tracker, const struct event *event);

/* Takes any other event. False if it is to be dropped; otherwise release the snapshot. It allocates
 * nothing for a thread that it knows, and leaves the snapshot ready for a walk. */
bool tracker_resolve(struct tracker *tracker, const struct event *sample,
                     struct snapshot *snapshot);

/* The thread of an event that needs no snapshot, or NULL if its process is not known. With a `tid`
 * of 0 it stands for the whole process. It lasts until the tracker's next call. */
struct thread_identity *tracker_find_thread(struct tracker *tracker, const struct event *event);

/* Any thread, under the name that a sample of it would have. The caller releases it, and has the
 * only reference if the process is not tracked. It ends the walk of any snapshot. */
struct thread_identity *tracker_identify(struct tracker *tracker, uint32_t pid, uint32_t tid,
                                         uint64_t time);

/* Whether every module that a walk has asked for is loaded. With `wait`, it returns only then. */
bool tracker_finish_loading(struct tracker *tracker, bool wait);

/* Call it after each batch of events. Returns whether the next should come soon. */
bool tracker_poll(struct tracker *tracker);

/* Call it a few times a second, and once before the sampling starts, with the target's processes.
 * It lets go of the runtimes of all others, once their last samples have come. */
void tracker_rescan(struct tracker *tracker, const id_list *members);

/* Whether any process runs generated code. */
bool tracker_has_runtimes(const struct tracker *tracker);

/* The frames that follow are for another recording. */
void tracker_begin_file(struct tracker *tracker);

/* Frees the runtimes' names for ended recordings, but for the newest `open_count` of those. */
void tracker_free_names(struct tracker *tracker, size_t open_count);

/* Frees the modules and whatever else has been out of use for some sweeps, but no module of a
 * recording after the first `closed_files`. It does nothing while a snapshot is held. */
void tracker_sweep(struct tracker *tracker, uint64_t closed_files);

/* The engine is about to go, so it gets no more plans. */
void tracker_leave_engine(struct tracker *tracker);

/* No more samples will come. From now on no provider answers that a name is pending. */
void tracker_finish(struct tracker *tracker);

/* The code at a user address. For a caller, that is the return address less one. It also
 * gives the walker that leaves the frame, or NULL if there is none. */
struct code_location snapshot_find_code(struct snapshot *snapshot, uint64_t address,
                                        struct frame_walker **walker);

/* It gives a module for any address, unless that is being loaded. */
struct code_location snapshot_find_kernel_code(struct snapshot *snapshot, uint64_t address);

/* The module whose variables hold the address. */
struct code_location snapshot_find_variable(struct snapshot *snapshot, uint64_t address);

/* Follows the walk of a wait's stack, and adds what the runtimes know of the wait. If that is still
 * in progress, it also gives the owner of its lock. */
void snapshot_describe_wait(struct snapshot *snapshot, const struct event *event,
                            struct wait *wait);

/* Follows the lookups of one stack. False if they came to a module that is being loaded, which
 * makes their results void. Then, after tracker_finish_loading, restart the walk. */
MUST_CHECK bool snapshot_end_walk(struct snapshot *snapshot);

/* Makes a snapshot ready for a walk after other calls of its tracker. */
void snapshot_restart_walk(struct snapshot *snapshot);

void snapshot_release(struct snapshot *snapshot);

/* What the files of this folder share. track/runtimes.h is their interface. */
#pragma once

#include "base/map.h"
#include "runtime/session.h"
#include "track/runtimes.h"

/* One type of runtime in one process. */
struct slot {
    struct runtime_host host;
    struct runtime *runtime;
    uint64_t plan_id; /* of its part of the plan that the engine has, or 0 */
    bool has_warned_of_engine;
    uint64_t next_try;
    uint64_t retry_interval;
    bool was_hinted;
    bool has_failed;
    struct error *early_error; /* of a compiled runtime, until its process is sampled */
};

struct process_runtimes {
    struct runtimes *owner;
    uint32_t pid;
    char *description;
    struct live_process *process;          /* NULL until a runtime is suspected */
    struct frame_walker *generated_walker; /* NULL until it is needed */
    struct slot slots[MAX_RUNTIME_TYPES];
    /* Otherwise it has only a compiled runtime, and its samples are walked as native ones are. */
    bool is_asked_about_frames;
    bool has_unclaimed_code;
    bool has_execed;
    bool has_plan;
    uint64_t attached_at; /* just after the sample for which the last runtime was found */
    uint64_t left_at;     /* when it ceased to be a member, or 0 */
    struct map threads;   /* tid -> thread_identity, for those that a runtime names */
};

/* Holds the frames of one type of runtime, in every process. */
struct runtime_module {
    struct loaded_module entry;
    struct jit_symbols *jit_symbols;
    bool has_warned_of_plan;
};

struct runtimes {
    struct host *host;
    struct log *log;
    const struct target *target;
    uint64_t delivery_delay; /* of the engine's samples */
    struct plan_sink *plans;
    const char *engine;
    const char *plan_advice;
    struct event_sink events;     /* passes the runtimes' reports on */
    struct event_sink *next_sink; /* NULL if nothing takes them */
    bool is_frugal;
    struct runtime_sessions sessions;
    size_t type_count;
    struct runtime_module modules[MAX_RUNTIME_TYPES];
    struct map states;
    bool is_prepared;
    bool has_warned_of_unclaimed_code;
};

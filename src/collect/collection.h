/* The state of one collection, and what follows from it. collect.c runs the collection, and calls
 * ending.c, rotation.c and cpu_reading.c. None of those calls back. */
#pragma once

#include "collect/collect.h"
#include "collect/governor.h"
#include "collect/load/load_meter.h"
#include "collect/members/members.h"
#include "collect/rate_meter.h"
#include "collect/rotation.h"
#include "collect/stage.h"
#include "collect/states/peer_marker.h"
#include "collect/states/states.h"
#include "collect/steal_throttle/gate.h"
#include "collect/steal_throttle/meter.h"
#include "collect/walk/worker_demand.h"

enum ending {
    ENDING_NONE,
    ENDING_TIME_IS_UP,
    ENDING_INTERRUPTED,
    ENDING_TARGET_GONE,
    ENDING_ENGINE_FAILED,
    ENDING_FILE_IS_FULL,
    ENDING_MEMORY_IS_SHORT,
    ENDING_NO_DESCRIPTORS,
};

/* What an engine could not deliver. */
struct engine_losses {
    uint64_t samples;
    uint64_t history; /* records of mappings, forks and the like */
    struct switch_gaps gaps;
};

struct collection {
    struct target *target;
    const struct collect_options *options;
    struct collect_observer *observer;
    char *host_name;
    char *system;
    struct symbol_search search;
    struct source_options source_options;
    struct recording_output output;
    struct module_table modules;
    struct event_source *source;
    struct host *host;
    struct tracker *tracker;
    struct symbolizer *symbolizer;
    struct sampler sampler;
    struct members *members;
    struct states *states;          /* NULL unless they are wanted */
    size_t state_count;             /* that were recorded */
    struct peer_marker peer_marker; /* before the members, where waits or states are recorded */
    struct stage *stage;            /* NULL unless the analysis has one */
    /* Where the engine's events go: to the stage if there is one, then to the members, and then to
     * the sampler. */
    struct event_sink *sink;
    struct steal_throttle_meter *meter;
    struct steal_throttle_gate gate;
    struct steal_throttle steal_throttle; /* of the present file */
    struct cpu_usage_meter cpu_meter;
    struct cpu_check cpu_check;
    struct load_meter load_meter;
    uint64_t next_cpu_reading; /* on the clock of os_monotonic_time */
    struct governor governor;
    double thinning_factor;         /* the ticks that a sample of the last poll stood for */
    struct thinning_count thinning; /* of all polls */
    double recent_noise; /* the highest thinning_noise of a poll; it fades at each CPU check */
    struct worker_demand worker_demand;
    struct rate_meter rate_meter; /* of the present file */
    struct rotation rotation;
    struct engine_losses losses;         /* so far */
    struct engine_losses earlier_losses; /* in earlier files */
    uint64_t polling_time;               /* our CPU time in polls, counted only for the governor */
    unsigned period_changes;
    unsigned mark_count;
    id_list member_pids; /* as of the last rescan */
    struct collect_status status;
    uint64_t last_rescan_cost;
    uint64_t next_rescan; /* these count from the output's origin */
    uint64_t last_member_seen;
    bool has_had_members;
    bool has_stop_order;
    enum ending ending;
    bool is_urgent;
    struct memory_gauge *memory;
    uint64_t next_memory_reading;
    struct error *shortage; /* of memory or descriptors, which ends the collection */
};

/* Of a file that starts at that monotonic time, or with 0 now. It borrows from the collection. */
struct run_header collection_header(const struct collection *self, uint64_t time);

void collection_measure_steal_throttle(struct collection *self);

/* `now`, or the deadline if the engine has ended its sampling by itself. */
uint64_t collection_sampled_until(const struct collection *self, uint64_t now);

/* The sampling period at present. */
uint64_t collection_period(const struct collection *self);

/* Of the present file, up to that monotonic time. */
struct run_progress collection_progress(const struct collection *self, uint64_t time);

void collection_warn_of_losses(struct collection *self);

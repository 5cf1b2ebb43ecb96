/* The state of one collection, which the files that run it share. */
#pragma once

#include "collect/collect.h"
#include "collect/governor.h"
#include "collect/rate_meter.h"
#include "collect/rotation.h"
#include "collect/runtimes.h"
#include "collect/steal_throttle/gate.h"
#include "collect/steal_throttle/meter.h"
#include "collect/tracker.h"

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

struct collection {
    struct target *target;
    const struct collect_options *options;
    struct collect_observer *observer;
    char *host;
    char *system;
    struct symbol_search search;
    struct source_options source_options;
    struct recording_output output;
    struct module_table modules;
    struct event_source *source;
    struct tracker *tracker;
    struct runtimes *runtimes;
    struct symbolizer *symbolizer;
    struct sampler sampler;
    struct calls *calls; /* NULL unless calls are counted */
    struct steal_throttle_meter *meter;
    struct steal_throttle_gate gate;
    struct steal_throttle share;
    struct cpu_usage_meter cpu_meter;
    struct cpu_check cpu_check;
    uint64_t next_cpu_reading; /* on the clock of os_monotonic_time */
    struct governor governor;
    struct rate_meter rate_meter; /* of the present file */
    struct rotation rotation;
    uint64_t lost_history; /* in the present file */
    uint64_t lost_earlier; /* in earlier files */
    struct switch_gaps gaps;
    struct switch_gaps earlier_gaps;
    uint64_t polling_time; /* our CPU time in polls, counted only for the governor */
    unsigned period_changes;
    unsigned mark_count;
    id_list members; /* as of the last review */
    struct collect_status status;
    uint64_t next_rescan; /* these count from the journal's origin */
    uint64_t last_member_seen;
    bool has_had_members;
    bool is_told_to_stop;
    enum ending ending;
    bool is_urgent;
    struct memory_gauge *memory;
    uint64_t next_memory_reading;
    struct error *shortage; /* of memory or descriptors, which ends the collection */
};

/* Tries the engines in order, and gathers the reasons why they failed. */
MUST_CHECK struct error *collection_open_engine(struct collection *self);

/* Of a file that starts at that monotonic time, or with 0 now. It borrows from the collection. */
struct run_header collection_header(const struct collection *self, uint64_t time);

void collection_measure_steal_throttle(struct collection *self);

/* `now`, or the deadline if the engine has ended its sampling by itself. */
uint64_t collection_sampled_until(const struct collection *self, uint64_t now);

/* The sampling period at present. */
uint64_t collection_period(const struct collection *self);

/* Reads the system's CPU clocks. A pause must begin and end with a reading. */
void collection_read_cpu_time(struct collection *self);

/* Finishes the check of a file that ends at that time, or with UINT64_MAX of the last. */
void collection_end_cpu_time(struct collection *self, uint64_t time);

/* The monotonic time of the next reading. */
uint64_t collection_cpu_time_due(const struct collection *self);

/* After a poll of the engine that began at that time. It compares the last reading with the samples
 * if they have all come, and takes another if that is due. */
void collection_poll_cpu_time(struct collection *self, uint64_t delivered_until);

/* Of the present file, up to that monotonic time. */
struct run_progress collection_progress(const struct collection *self, uint64_t time);

void collection_warn_of_losses(struct collection *self);

/* Fails if a recording would not fit into the memory or the descriptors that are left. */
MUST_CHECK struct error *collection_check_room(const struct collection *self, uint64_t memory);

enum ending collection_find_ending(struct collection *self);
void collection_note_ending(struct collection *self);

/* Why the recording is not what was asked for, or NULL. */
MUST_CHECK struct error *collection_explain_shortfall(struct collection *self);

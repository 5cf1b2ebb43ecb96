/* Facts about a collection as a whole. The structs borrow their strings, which are never NULL. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/stack_limits.h"

struct run_header {
    uint64_t wall_time; /* nanoseconds since 1970 in UTC, at sample time 0 */
    uint64_t period;    /* nominal nanoseconds between two samples of a busy thread */
    const char *host;
    const char *system;   /* such as "Linux 6.1.0-18-amd64 x86_64" */
    const char *producer; /* such as "stackout 0.1.0" */
    const char *target;   /* such as "nginx (pid 812)" */
    const char *engine;   /* such as "bpf" */
    const char *analysis; /* such as "hotspots" */
    uint64_t interval;    /* nanoseconds before which all its samples lie, or 0 if not known */
};

enum analysis {
    ANALYSIS_HOTSPOTS,
    ANALYSIS_WAITS,
    ANALYSIS_CALLS,
    ANALYSIS_HARDWARE,
    ANALYSIS_COUNT,
};

/* As on the command line and in a header. */
static const char *const analysis_names[ANALYSIS_COUNT] = {"hotspots", "waits", "calls",
                                                           "hardware"};

/* What the hypervisor and CPU quotas took. Times are nanoseconds, summed over the CPUs. Unlike the
 * others here, its strings may be NULL, and are when nothing was measured. */
struct steal_throttle {
    const char *hypervisor; /* such as "KVM", or "" for none */
    bool knows_stolen;
    uint64_t stolen;
    uint64_t wanted;         /* the time that the CPUs ran or wanted to, stolen time included */
    const char *stolen_note; /* why it is not known, and where to look */
    bool has_quota;
    double quota_cpus; /* the quota's size, or 0; only a record of CPU load stores it */
    uint64_t throttled;
    uint64_t periods;
    uint64_t throttled_periods;
    const char
        *quota_note; /* the quota, such as "0.5 CPUs", or that there is none, or why unknown */
};

/* A stretch for which the recording's clock stood still. No other time of a recording includes it,
 * so whatever ignores pauses still gets right shares and rates. */
struct run_pause {
    uint64_t time;   /* on that clock */
    uint64_t length; /* nanoseconds */
};

/* Periods in nanoseconds, if --max-overhead or the engine lowered the rate; otherwise zeroed. */
struct lowered_rate {
    uint64_t mean_period; /* that of the mean rate */
    uint64_t max_period;
};

/* Stretches in which an ETW trace lacks context switches. */
struct switch_gaps {
    uint64_t count;
    uint64_t thread_time; /* nanoseconds of the target's threads in them, which no sample holds */
};

/* Totals from the start of the collection. */
struct run_progress {
    uint64_t duration; /* nanoseconds */
    uint64_t lost_samples;
    struct steal_throttle steal_throttle;
    uint64_t lost_time; /* of an agent's earlier intervals, that could not be written */
    struct lowered_rate rate;
    struct switch_gaps gaps;
    uint64_t lost_history; /* records of mappings, forks and the like */
    struct stack_limits limits;
};

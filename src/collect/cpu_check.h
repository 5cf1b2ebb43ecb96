/* Checks the samples against the CPU time that the system counted.
 *
 * For each thread and each stretch between two readings, it reports both times. Where the samples
 * fall short by more than chance allows, it reports the rest as unsampled time. Where they run over
 * because ticks fell due while the hypervisor held the CPU, it lowers their weights. */
#pragma once

#include "base/map.h"
#include "model/event.h"
#include "model/run.h"
#include "process/cpu_usage.h"

/* Nanoseconds of CPU time. */
struct cpu_balance {
    uint64_t counted;  /* by the system */
    int64_t shortfall; /* of the samples; negative if they show more */
};

/* A zeroed one is ready. */
struct cpu_check {
    struct map threads; /* by pid and tid */
    uint64_t first_reading_time;
    uint64_t reading_time;
    uint64_t counted; /* by the system, in all reports */
    uint64_t reaped;  /* as in the readings since the last */
    uint32_t reaper;
    uint64_t unmatched;       /* the samples of processes that were not read */
    bool has_reading;         /* one that has not been reported yet */
    uint64_t reported_until;  /* or the end of the last pause, if that is later */
    struct cpu_balance total; /* of the file, with the unsampled time that was reported */
    /* Sums that decay exponentially: */
    double recently_counted;
    double recently_sampled;
    double recently_stolen;
    double recently_wanted;
    uint64_t stolen; /* these two as of the last report */
    uint64_t wanted;
    double discount; /* the part of each sample's weight that is taken for stolen time */
};

struct cpu_check_terms {
    uint64_t period; /* the step of the samples or of the system's clocks, whichever is longer */
    const struct steal_throttle *steal; /* since the collection began */
    uint64_t max_pending;  /* what later samples may still make up of a thread's shortfall */
    bool may_count_stolen; /* the system's count may hold stolen time, which no tick sees */
    bool ends_file;
    bool has_stopped; /* the engine, just after the reading */
};

/* Takes each CPU sample that is recorded, and returns the weight to record. */
uint64_t cpu_check_add_sample(struct cpu_check *check, const struct event *sample, uint64_t weight);

/* `is_wanted` is false if no samples were being taken since the reading before. */
void cpu_check_add_reading(struct cpu_check *check, const struct cpu_usage *usage, bool is_wanted);

/* Call it once all samples up to the last reading have come. It gives EVENT_CPU_CLOCK and
 * EVENT_UNSAMPLED. */
void cpu_check_report(struct cpu_check *check, const struct cpu_check_terms *terms,
                      struct event_sink *sink);

/* Appends the pid of each thread that has samples since the last reading. */
void cpu_check_list_sampled(const struct cpu_check *check, id_list *pids);

void cpu_check_deinit(struct cpu_check *check);

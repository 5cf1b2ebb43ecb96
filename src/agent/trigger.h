/* Takes a detailed recording when the target has been busy for a while. A second stackout makes it,
 * so that the agent's own sampling and memory stay as they are. */
#pragma once

#include "agent/spool.h"
#include "process/target.h"

/* Times are nanoseconds. */
struct trigger_options {
    double threshold; /* in CPUs, or 0 for no trigger */
    uint64_t after;   /* how long the threshold must be exceeded */
    uint64_t duration;
    uint64_t cooldown;         /* from the start of one recording to that of the next */
    ARRAY(const char *) flags; /* for `record`: the target, unless that is a command, and names */
};

/* Set the first five members, which it borrows, and zero the rest. */
struct trigger {
    const struct trigger_options *options;
    const struct spool_options *limits;
    struct spool *spool;
    struct log *log;
    const struct target *target;
    /* On the collection's clock: */
    uint64_t last_poll;
    uint64_t busy_since;
    uint64_t ready_at;
    uint64_t last_cpu_time;
    double surplus; /* CPU time above the threshold in the last window */
    /* While it records: */
    struct target_request command;
    ARRAY(char *) words;
    struct target *recorder;
    char *path;
};

/* Takes the time since the start, and the CPU time that the samples so far stand for. */
void trigger_poll(struct trigger *trigger, uint64_t elapsed, uint64_t cpu_time);

/* It leaves a recorder running, since killing one would leave its ETW session behind. */
void trigger_deinit(struct trigger *trigger);

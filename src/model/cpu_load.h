/* Who used the CPUs that the target may run on, over a stretch of time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Nanoseconds, summed over CPUs or threads, so that stretches add up. One that is not known is 0.
 * Recordings store the enum's numbers, so add values only at the end. */
enum load_amount {
    /* Of the allowed CPUs, which are those of the threads that waited for one: */
    LOAD_CAPACITY = 0, /* their number times the stretch's length */
    LOAD_BUSY = 1,     /* the part of that for which they were not idle */
    LOAD_TARGET = 2,   /* the parts of that for the target, for stackout and for the hypervisor */
    LOAD_PROFILER = 3,
    LOAD_STOLEN = 4,
    /* Of all the machine's CPUs: */
    LOAD_MACHINE_CAPACITY = 5,
    LOAD_MACHINE_BUSY = 6,
    /* Of the target: */
    LOAD_RUN_DELAY = 7,  /* for which its threads were ready to run, and did not */
    LOAD_TIMESLICES = 8, /* not a time: how often they were given a CPU */
    LOAD_QUOTA = 9,      /* the CPU time that its quota allows */
    LOAD_THROTTLED = 10,
    LOAD_AMOUNT_COUNT,
};

enum {
    MAX_NEIGHBOURS = 3,
};

/* A process outside the target. */
struct neighbour {
    const char *name; /* borrowed */
    uint32_t pid;
    uint64_t time; /* on the allowed CPUs */
};

struct cpu_load {
    uint64_t time; /* of its start */
    uint64_t length;
    uint64_t amounts[LOAD_AMOUNT_COUNT];
    struct neighbour neighbours[MAX_NEIGHBOURS]; /* the busiest first; the rest are zeroed */
};

/* A recording names a neighbour only where its time and the target's run delay both are. */
static inline bool cpu_load_is_notable(const struct cpu_load *load, uint64_t time)
{
    return time > load->length / 20;
}

/* Puts the neighbour in its place, if it is among the busiest. */
static inline void cpu_load_offer(struct cpu_load *load, struct neighbour neighbour)
{
    for (int index = 0; index < MAX_NEIGHBOURS; index++) {
        struct neighbour listed = load->neighbours[index];
        if (neighbour.time > listed.time) {
            load->neighbours[index] = neighbour;
            neighbour = listed;
        }
    }
}

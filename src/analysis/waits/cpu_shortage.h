/* Whether a service was short of CPU, and why. The service is the processes that have a thread
 * which passes the filter. docs/cpu-time.md gives the rules. */
#pragma once

#include "analysis/waits/waits.h"

enum shortage_cause {
    SHORTAGE_NONE,
    SHORTAGE_UNKNOWN, /* the recording does not show the cause */
    SHORTAGE_QUOTA,
    SHORTAGE_STEAL,
    SHORTAGE_NEIGHBOURS,
    /* In these two, the service's own threads fill the CPUs that it may use. */
    SHORTAGE_AFFINITY,
    SHORTAGE_OWN_THREADS,
};

/* Times are nanoseconds. */
struct cpu_shortage {
    enum shortage_cause cause;
    uint64_t ready;   /* for which the threads that pass the filter waited for a CPU */
    bool is_estimate; /* that comes from a few looks at the threads, or from the machine's steal */
    double runnable;  /* the mean number of the service's threads that ran or were ready to */
    double cpus;      /* that it may use; these three are 0 if not known */
    double machine_cpus;
    double quota;
    double taken_share; /* of those CPUs, by the hypervisor or by the neighbours */
    /* The main ones, or zeroed. Their names are the table's. */
    struct neighbour neighbours[2];
};

/* The profile weighs CPU time. `waits` is NULL for a recording without them. */
struct cpu_shortage cpu_shortage_of(const struct profile *profile, const struct filter *filter,
                                    const struct waits *waits);

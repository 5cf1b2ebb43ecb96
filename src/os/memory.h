/* How much more memory we can take before that harms others. In a service's own cgroup, as under
 * `docker exec`, all that we take counts against the service's limit. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define MEGABYTE (1024ULL * 1024)

/* The headroom that is always left to others. */
#define MEMORY_RESERVE (4 * MEGABYTE)

struct memory_reading {
    uint64_t headroom; /* free memory, and cache that the kernel can drop */
    uint64_t limit;    /* of the cgroup that leaves least, or 0 if the machine itself does */
    bool has_limit;    /* whether any cgroup has one */
};

/* Each OS implements these five. One thread at a time may use a gauge. */
struct memory_gauge;
struct memory_gauge *memory_gauge_open(void);
struct memory_reading memory_gauge_read(const struct memory_gauge *gauge);
void memory_gauge_close(struct memory_gauge *gauge);

/* Makes this process the one that the kernel kills first when memory runs out. A child that runs
 * another program undoes that, which it may do between fork and exec. */
void memory_raise_oom_score(void);
void memory_restore_oom_score(void);

/* The least time, in nanoseconds, in which allocations could bring the headroom down to `floor`. At
 * most a second. */
uint64_t memory_safe_time(struct memory_reading reading, uint64_t floor);

/* One line on how much is free, and under which limit. Its code is ENOMEM. */
NEVER_NULL struct error *memory_describe(struct memory_reading reading);

/* Fails with the cause alone, unless that much can be taken and leave the reserve. */
MUST_CHECK struct error *memory_check(uint64_t size);

/* The same for an optional allocation, which must leave others room to grow as well. */
MUST_CHECK struct error *memory_check_optional(uint64_t size);

/* The size that a buffer should have: `wanted`, or less if memory is short. */
uint64_t memory_fit_buffer(uint64_t wanted);

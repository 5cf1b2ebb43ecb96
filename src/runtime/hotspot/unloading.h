/* Tells for which samples a read of a Method or of generated code holds.
 *
 * We read the JVM some milliseconds after each sample, and it reuses the memory of both. So each
 * kind has two counters, and one rule:
 *
 * - A read holds for an earlier sample if nothing was freed between the two, since what a thread
 *   runs is alive.
 * - It holds for a later sample if nothing was freed or allocated between the two. Allocations
 *   matter because the read may have been of memory whose freeing was already counted.
 * - Two reads that agree hold for the samples between them. */
#pragma once

#include "runtime/hotspot/vm.h"

enum {
    COUNTER_MAX_PARTS = 3,
};

/* The sum of some of the JVM's counters. One without parts changes at every poll. */
struct jvm_counter {
    struct vm_field parts[COUNTER_MAX_PARTS]; /* each has an address as its value */
    size_t part_count;
    uint64_t value;
    uint64_t changed_by; /* it has had that value since this time at the latest */
};

struct reuse_counters {
    struct jvm_counter frees;       /* changes after code last ran, and before it is freed */
    struct jvm_counter allocations; /* changes when something new is ready to run */
};

struct unloading {
    struct reuse_counters methods;
    struct reuse_counters code;
    bool has_sweeper; /* which frees code that `code.frees` does not count */
    uint64_t polled_at;
};

/* What is known of one read. */
struct validity {
    uint64_t since; /* it holds for the samples between these times */
    uint64_t until;
    uint64_t frees; /* and for later ones, while the counters keep these values */
    uint64_t allocations;
};

void unloading_init(struct unloading *unloading, const struct vm *vm);

/* Reads all the counters. No sample may be looked up that is newer than the last poll. */
void unloading_poll(struct unloading *unloading, const struct vm *vm);

/* Call it before a read, to extend the validity to `until`, which has passed. */
void validity_extend(struct validity *validity, const struct reuse_counters *counters,
                     const struct vm *vm, uint64_t until);

/* Call it after a read. It polls the frees, and returns the time since which there has been none.
 */
uint64_t reuse_poll_frees(struct reuse_counters *counters, const struct vm *vm);

/* Whether nothing has been freed or allocated since the read. */
static inline bool validity_is_current(const struct validity *validity,
                                       const struct reuse_counters *counters)
{
    return validity->frees == counters->frees.value &&
           validity->allocations == counters->allocations.value;
}

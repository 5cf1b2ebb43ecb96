/* How far a profile's stacks can be trusted. It looks at frames as they were recorded, before any
 * is hidden or expanded. A frame has the cost of every sample that holds it, and a share is one of
 * weights, since samples weigh unequally. Unsampled time is left out. The weights of frames have no
 * unit. */
#pragma once

#include "analysis/profile.h"

struct unnamed_module {
    const struct catalog_module *module;
    struct cost frames;
};

struct quality {
    struct cost stacks;
    struct cost stacks_by_end[STACK_END_COUNT];
    struct cost guessed_stacks; /* those that hold any guessed frame */
    struct cost frames;
    struct cost named_frames;
    struct cost unnamed_by_cause[UNNAMED_CAUSE_COUNT];
    ARRAY(struct unnamed_module) unnamed_modules; /* the heaviest first */
    struct cost guessed_frames;
};

/* The result borrows from the profile. */
void quality_init(struct quality *quality, const struct profile *profile,
                  const sample_groups *groups);
void quality_deinit(struct quality *quality);

/* Nanoseconds, by the innermost frame. A sample without frames is in none. */
struct cpu_modes {
    uint64_t user;
    uint64_t kernel;
    uint64_t unsampled;
};

struct cpu_modes quality_modes(const struct profile *profile);

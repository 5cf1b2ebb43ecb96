/* Plays the kernel's timer for real threads: those of our own process, which the engine's
 * probe needs, and with the setting "samples_children" those of children that run this same
 * program.
 *
 * Wine's RtlVirtualUnwind walks their stacks with our own tables, which serves because Wine loads
 * each image at the same address in every process. */
#pragma once

#include "base/map.h"
#include "delivery.h"

/* Start from the first field. */
struct fake_live {
    const struct fake_listener *listener;
    struct map threads;
    struct map children;
    uint64_t next_search;
};

/* Delivers a sample for each interval of CPU time that has been used since the last call. */
void fake_live_sample(struct fake_live *live);
void fake_live_deinit(struct fake_live *live);

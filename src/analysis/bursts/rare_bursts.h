/* Finds the functions whose stretches are, on rare occasions, far longer than the usual work of
 * their threads. docs/bursts.md gives the rules. */
#pragma once

#include "analysis/bursts/stretches.h"
#include "os/os.h"

#define MIN_BURST (50 * MILLISECOND)

enum {
    BURST_KEPT_STRETCHES = 32,
};

struct burst {
    const struct thread_group *group;
    uint32_t function;
    uint64_t count; /* of its long stretches, on all threads */
    uint64_t time;  /* in those */
    double blocks;
    uint64_t first; /* when the earliest began */
    struct stretch longest[BURST_KEPT_STRETCHES];
    size_t kept;
    size_t occasions;  /* stretches that overlap in time count as one */
    bool is_only_long; /* the function hardly ever has short stretches */
};

typedef ARRAY(struct burst) bursts;

/* The costliest first. Of a function and its callers, only one is given. The caller frees it. */
bursts rare_bursts_of(const struct activity *activity);

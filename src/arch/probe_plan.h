/* Chooses the instructions at which uprobes see each call of a function exactly once. */
#pragma once

#include "arch/code.h"

enum {
    PROBE_PLAN_MAX_LOOPS = 15,
    PROBE_PLAN_ALWAYS = 16,
};

struct planned_probe {
    uint64_t address;
    uint16_t depth;    /* bytes pushed since the function's start */
    uint8_t condition; /* of a jump, as instructions encode it, or PROBE_PLAN_ALWAYS */
};

struct probe_plan {
    /* The first is in the straight run of code at the function's start. The others are the jumps
     * back to that start, which are no calls. */
    struct planned_probe sites[1 + PROBE_PLAN_MAX_LOOPS];
    size_t count;
    bool is_stepped;     /* the kernel must single-step the first, at several times the cost */
    uint64_t resumes[2]; /* where execution may go on after the first; 0 for none or unknown */
};

/* Returns NULL, or why the function cannot be probed. */
const char *probe_plan_make(struct code *code, uint64_t start, uint64_t size,
                            struct probe_plan *plan);

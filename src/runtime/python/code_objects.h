/* Names Python frames. It reads each code object once, and keeps it under its fingerprint. Start
 * from the first three members, which it borrows. */
#pragma once

#include "base/map.h"
#include "runtime/python/frames.h"
#include "runtime/sweep.h"
#include "symbol/jit_symbols.h"

struct code_objects {
    struct live_process *process;
    const struct python_layout *layout;
    struct jit_symbols *names;
    uint64_t time; /* of the sample at hand */
    struct map by_fingerprint;
    size_t size; /* in bytes */
    struct sweep_schedule schedule;
};

/* 0 for a frame that Python's own backtraces leave out. */
uint64_t code_objects_token(struct code_objects *objects, const struct python_frame *frame);

void code_objects_sweep(struct code_objects *objects);

/* Leaves it empty and usable. */
void code_objects_clear(struct code_objects *objects);

/* The file that stepper.c writes and tests/tools/replay_steps.c reads: steps, then one that is all
 * zeros, then images. */
#pragma once

#include <stdint.h>

/* The return addresses follow as uint64_t, the outermost first, and then the stack's bytes. */
struct traced_step {
    uint64_t registers[17]; /* as in enum register_id */
    uint32_t call_count;
    uint32_t stack_size;
};

/* Its bytes follow, as the loader mapped them. */
struct traced_image {
    uint64_t base;
    uint64_t size;
};

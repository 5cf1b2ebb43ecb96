/* Each function's longest stretches, on any thread. */
#pragma once

#include "analysis/bursts/stretches.h"

enum {
    KEPT_STRETCHES = 3,
};

struct function_stretches {
    struct stretch longest[KEPT_STRETCHES];
    size_t kept;
    uint64_t count;
    uint64_t time;
};

typedef ARRAY(struct function_stretches) function_stretch_rows;

/* By their longest. The caller frees the array. */
function_stretch_rows longest_stretches_of(struct stretch_walker *walker);

/* Leaves no CPU idle, with threads of the lowest priority, so that services lose no turn to them.
 */
#pragma once

#include <stdatomic.h>

#include "base/array.h"
#include "os/windows/api.h"

struct idle_load {
    ARRAY(HANDLE) threads;
    atomic_bool is_over;
};

/* The threads keep a pointer to it. */
void idle_load_start(struct idle_load *load, unsigned thread_count);
void idle_load_stop(struct idle_load *load);

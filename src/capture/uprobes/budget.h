/* Decides which probes must go, and when a counting window may open. It makes no system call.
 *
 * It is a token bucket of lost time: what traps take from the CPU that they cost most, or from each
 * of the target's busy CPUs on average if that is more. A function that empties the bucket is
 * evicted: from then on it is probed only in windows, which take a part of the same budget. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "capture/uprobes/records.h"

enum {
    BUDGET_UNLIMITED = 100,
};

struct budget {
    unsigned percent;
    int64_t capacity;
    int64_t credit;
    uint64_t checked;
    bool is_evicted[CALL_COUNTER_MAX_FUNCTIONS];
    /* Since the bucket was last full, or a function was evicted: */
    uint64_t costs[CALL_COUNTER_MAX_FUNCTIONS];
    uint64_t cpu_time; /* that the target had */
    uint64_t elapsed;
    /* Of windows: */
    bool has_window;
    int64_t window_credit;
    uint64_t window_end;
    uint64_t next_window;
};

/* What happened since the last check. Costs are nanoseconds. */
struct budget_reading {
    uint64_t now;
    uint64_t costs[CALL_COUNTER_MAX_FUNCTIONS];
    uint64_t worst_cpu_cost;
    double busy_cpus;
};

struct budget_decision {
    bool has_evicted;
    bool ends_window;
    uint64_t sleep; /* until the next check is needed */
};

void budget_init(struct budget *budget, unsigned percent, bool is_removal_slow, uint64_t now);
struct budget_decision budget_check(struct budget *budget, const struct budget_reading *reading);

/* Grants a window that may cost that much, or refuses it for now. */
bool budget_begin_window(struct budget *budget, uint64_t cost, uint64_t now);

/* Delays the next window, to make up for that much cost. */
void budget_charge_windows(struct budget *budget, uint64_t cost, uint64_t now);

/* The processor's performance monitoring unit: its kinds of core, and the raw events of its
 * top-down analysis. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    PMU_MAX_TOP_DOWN_EVENTS = 16,
};

struct pmu_event {
    const char *name; /* one of model/counter.h */
    uint64_t config;  /* for PERF_TYPE_RAW */
    uint64_t period;  /* to begin with */
};

struct pmu_top_down {
    struct pmu_event events[PMU_MAX_TOP_DOWN_EVENTS];
    size_t count;      /* 0 if we know no formulas for the processor */
    bool needs_cycles; /* the generic event, besides these */
};

/* A folder of /sys/bus/event_source/devices that a hybrid processor has for one kind of core. */
struct pmu_hybrid_unit {
    const char *name;
    bool is_efficient;
};

/* The list ends in a NULL name. */
const struct pmu_hybrid_unit *pmu_hybrid_units(void);

/* Takes the text of /proc/cpuinfo. The result is only for the function below; 0 is unknown. */
unsigned pmu_cpu_model(const char *cpuinfo);

struct pmu_top_down pmu_top_down_for(unsigned cpu_model, bool has_smt);

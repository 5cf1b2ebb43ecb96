/* What the choice of events depends on: the processor's model, SMT, and its kinds of core. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct core_kind {
    uint32_t type; /* of its counters, for perf_event_open */
    bool is_efficient;
    int first_cpu;
    int last_cpu;
};

struct counter_machine {
    unsigned cpu_model; /* see pmu_cpu_model */
    bool has_smt;
    ARRAY(struct core_kind) kinds; /* empty unless it is hybrid */
};

/* Reads it from the two file systems, such as "/proc" and "/sys". */
void counter_machine_init(struct counter_machine *machine, const char *proc, const char *sys);
void counter_machine_deinit(struct counter_machine *machine);

/* NULL unless the machine is hybrid. */
const struct core_kind *counter_machine_kind(const struct counter_machine *machine, int cpu);

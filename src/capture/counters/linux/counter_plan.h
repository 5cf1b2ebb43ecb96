/* Chooses the events to sample on a machine, and how to ask for each on each of its CPUs. */
#pragma once

#include "capture/counters/linux/counter_machine.h"
#include "capture/counters/linux/counter_names.h"
#include "capture/perf/perf_event.h"

struct counter_plan {
    ARRAY(struct counter_code) codes; /* no name twice */
    bool lacks_top_down;              /* it was wanted, and we know no formulas for this CPU */
};

/* Adds the named events, which have been checked and are borrowed; or with none, the usual ones. */
void counter_plan_add(struct counter_plan *plan, const struct counter_machine *machine,
                      const char *const *names, size_t count);

/* Adds those that the kernel counts on any machine. */
void counter_plan_add_software(struct counter_plan *plan);

void counter_plan_deinit(struct counter_plan *plan);

/* Makes the attributes ask for the event. False if that CPU's kind of core lacks it. */
bool counter_plan_request(const struct counter_machine *machine, const struct counter_code *code,
                          int cpu, struct perf_event_attr *attributes);

/* Whether it needs one of the processor's counters. */
static inline bool counter_plan_is_hardware(const struct counter_code *code)
{
    return code->type != PERF_TYPE_SOFTWARE && code->type != PERF_TYPE_TRACEPOINT;
}

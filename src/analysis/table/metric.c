#include "analysis/table/metric.h"

#include "model/counter.h"
#include "model/gc.h"

static const struct {
    const char *name;
    const char *key;
} units[] = {
    [UNIT_NANOSECONDS] = {"nanoseconds", "seconds"},
    [UNIT_COUNT] = {"count", "count"},
    [UNIT_BYTES] = {"bytes", "bytes"},
};

const char *metric_unit_name(enum metric_unit unit)
{
    return units[unit].name;
}

const char *metric_unit_key(enum metric_unit unit)
{
    return units[unit].key;
}

#define READER(name) \
    static bool name(__attribute__((unused)) const struct recording *recording, \
                     const struct sample *sample, struct sample_group *group)

READER(read_cpu)
{
    if (sample_is_unsampled(sample))
        group->cost.samples = 0;
    return true;
}

READER(read_wait)
{
    group->flags = (uint16_t)(sample->wait.flags &
                              ~(WAIT_BEGAN_EARLIER | WAIT_RECONSTRUCTED | WAIT_CONTINUES));
    return true;
}

READER(read_calls)
{
    group->flags = (uint16_t)sample->flags;
    group->end = recording->stacks.items[sample->stack].parent ? STACK_WHOLE : STACK_CUT_NO_MAPPING;
    return sample->stack && sample->weight;
}

READER(read_call_mark)
{
    group->flags = (uint16_t)sample->flags;
    group->cost.samples = 1;
    return sample->stack && !sample->weight;
}

READER(read_event)
{
    group->flags = sample->flags & COUNTER_UNSAMPLED;
    if (!sample->weight)
        group->cost.samples = 0;
    return !(sample->flags & (COUNTER_NEVER_SCHEDULED | COUNTER_UNAVAILABLE));
}

READER(read_gc_pause)
{
    group->flags = (uint16_t)sample->flags;
    group->cost.samples = 1;
    return !(sample->flags & GC_IS_MARK);
}

READER(read_gc_mark)
{
    group->flags = (uint16_t)sample->flags;
    group->cost = (struct cost){.samples = 1};
    return sample->flags & GC_IS_MARK;
}

/* Defines a reader of a value that belongs to a thread and to no stack. */
#define THREAD_READER(name, value) \
    READER(name) \
    { \
        *group = (struct sample_group){.cost.weight = (value), .thread = sample->thread}; \
        return true; \
    }

THREAD_READER(read_weight, sample->weight)
THREAD_READER(read_ready, sample->off_cpu.ready)
THREAD_READER(read_blocked, sample->off_cpu.blocked)
THREAD_READER(read_missed_events, sample->off_cpu.missed_events)
THREAD_READER(read_reconstructed, (sample->wait.flags & WAIT_RECONSTRUCTED) ? sample->weight : 0)
THREAD_READER(read_explained, sample->explained)

enum {
    WAIT_TRAITS = METRIC_IS_SAMPLED | METRIC_HAS_DURATION | METRIC_HAS_WAIT | METRIC_HAS_STATS,
    THREAD_TOTAL_TRAITS = METRIC_IGNORES_TIME | METRIC_IS_AUXILIARY,
    REPORT_TRAITS = METRIC_HAS_LABEL | METRIC_IS_AUXILIARY,
};

static const struct metric_declaration declarations[] = {
    [METRIC_CPU] = {"cpu", "CPU time", "CPU time (the default)", UNIT_NANOSECONDS, SAMPLE_CPU,
                    METRIC_IS_SAMPLED | METRIC_IS_PERIODIC, read_cpu},
    [METRIC_WAIT] = {"wait", "wait time", "time off the CPU", UNIT_NANOSECONDS, SAMPLE_WAIT,
                     WAIT_TRAITS, read_wait},
    [METRIC_CALLS] = {"calls", "calls", "counted calls, ending in caller and callee", UNIT_COUNT,
                      SAMPLE_CALL, 0, read_calls},
    [METRIC_CALL_MARKS] = {"call-marks", "marks", NULL, UNIT_COUNT, SAMPLE_CALL,
                           METRIC_IGNORES_TIME | METRIC_HAS_STATS, read_call_mark},
    [METRIC_DISK_REQUESTS] = {"disk-requests", "disk time", NULL, UNIT_NANOSECONDS,
                              SAMPLE_DISK_REQUEST, WAIT_TRAITS, read_wait},
    [METRIC_THREAD_STATES] = {"thread-states", "wait time", NULL, UNIT_NANOSECONDS,
                              SAMPLE_THREAD_STATE, WAIT_TRAITS, read_wait},
    [METRIC_RUNNING] = {"running", "running time", NULL, UNIT_NANOSECONDS, SAMPLE_RUNNING,
                        METRIC_HAS_DURATION, read_weight},
    [METRIC_READY] = {"ready", "ready time", NULL, UNIT_NANOSECONDS, SAMPLE_RUNNING,
                      THREAD_TOTAL_TRAITS, read_ready},
    [METRIC_BLOCKED] = {"blocked", "blocked time", NULL, UNIT_NANOSECONDS, SAMPLE_RUNNING,
                        THREAD_TOTAL_TRAITS, read_blocked},
    [METRIC_MISSED_EVENTS] = {"missed-events", "missed events", NULL, UNIT_COUNT, SAMPLE_RUNNING,
                              THREAD_TOTAL_TRAITS, read_missed_events},
    [METRIC_RECONSTRUCTED] = {"reconstructed", "wait time", NULL, UNIT_NANOSECONDS, SAMPLE_WAIT,
                              THREAD_TOTAL_TRAITS, read_reconstructed},
    [METRIC_SYSTEM_CPU] = {"system-cpu", "CPU time", NULL, UNIT_NANOSECONDS, SAMPLE_CPU_CLOCK,
                           THREAD_TOTAL_TRAITS, read_weight},
    [METRIC_EXPLAINED_CPU] = {"explained-cpu", "CPU time", NULL, UNIT_NANOSECONDS, SAMPLE_CPU_CLOCK,
                              THREAD_TOTAL_TRAITS, read_explained},
    [METRIC_RUN_DELAY] = {"run-delay", "ready time", NULL, UNIT_NANOSECONDS, SAMPLE_CPU_CLOCK,
                          METRIC_HAS_DURATION | METRIC_IS_AUXILIARY, read_ready},
    [METRIC_GC_PAUSES] = {"gc-pauses", "GC pauses", NULL, UNIT_NANOSECONDS, SAMPLE_GC_PAUSE,
                          REPORT_TRAITS | METRIC_HAS_DURATION | METRIC_HAS_STATS, read_gc_pause},
    [METRIC_GC_MARKS] = {"gc-marks", "marks", NULL, UNIT_COUNT, SAMPLE_GC_PAUSE,
                         REPORT_TRAITS | METRIC_IGNORES_TIME, read_gc_mark},
    [METRIC_EXCEPTIONS] = {"exceptions", "exceptions", NULL, UNIT_COUNT, SAMPLE_EXCEPTIONS,
                           REPORT_TRAITS, NULL},
};

const struct metric_declarations metric_declarations = {declarations, COUNT_OF(declarations)};

const struct metric_declaration metric_of_events = {
    "EVENT",    "events",     "a recorded event's count, such as page-faults",
    UNIT_COUNT, SAMPLE_EVENT, METRIC_IS_SAMPLED,
    read_event};

uint64_t *metric_by_thread(const struct metric *metric, const struct recording *recording)
{
    uint64_t *sums = heap_allocate(recording->threads.count, sizeof(*sums));
    array_each (group, &metric->groups)
        sums[group->thread] += group->cost.weight;
    return sums;
}

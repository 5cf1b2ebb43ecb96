#include "vtune/plan.h"

#include <string.h>
#include <strings.h>

#include "base/suggest.h"
#include "cli/commands/record.h"
#include "cli/options/engine_option.h"

static const struct analysis_type {
    const char *name;
    const char *short_name;
    enum analysis analysis;
    const char *nearest; /* if it is not supported */
} analysis_types[] = {
    {"hotspots", "hs", ANALYSIS_HOTSPOTS, NULL},
    {"advanced-hotspots", "ah", ANALYSIS_HOTSPOTS, NULL},
    {"lightweight-hotspots", "lh", ANALYSIS_HOTSPOTS, NULL},
    {"threading", "tr", ANALYSIS_WAITS, NULL},
    {"locksandwaits", "lw", ANALYSIS_WAITS, NULL},
    {"concurrency", "cc", ANALYSIS_WAITS, NULL},
    {"uarch-exploration", "ue", ANALYSIS_HARDWARE, NULL},
    {"general-exploration", "ge", ANALYSIS_HARDWARE, NULL},
    {"performance-snapshot", "ps", .nearest = "-collect hotspots"},
    {"hpc-performance", "hpc", .nearest = "-collect uarch-exploration"},
    {"memory-access", "macc", .nearest = "-collect uarch-exploration, which counts cache misses"},
    {"memory-consumption", "mc", .nearest = "-collect-with runsa -knob event-config=page-faults"},
    {"io", "io", .nearest = "-collect threading, and then: stackout report RESULT --view io"},
    {"disk-io", "io", .nearest = "-collect threading, and then: stackout report RESULT --view io"},
    {"system-overview", "so", .nearest = "-collect hotspots -analyze-system"},
    {"anomaly-detection", "ad", .nearest = "-collect threading, and then -time-filter"},
    {"gpu-hotspots", "gh", .nearest = "-collect hotspots, which sees only the CPU"},
    {"gpu-offload", "go", .nearest = "-collect threading, which sees only the CPU's waits"},
};

static struct error *read_analysis(const struct option_use *option, struct vtune_plan *plan)
{
    struct suggestion suggestion = {.typed = option->value};
    for (size_t index = 0; index < COUNT_OF(analysis_types); index++) {
        const struct analysis_type *type = &analysis_types[index];
        if (!type->nearest)
            suggestion_offer(&suggestion, type->name);
        if (strcasecmp(option->value, type->name) != 0 &&
            strcasecmp(option->value, type->short_name) != 0)
            continue;
        if (type->nearest)
            return error_add(error_usage("the analysis %s is not supported", type->name),
                             "the nearest is %s", type->nearest);
        plan->short_name = type->short_name;
        plan->collect.analysis = type->analysis;
        return NULL;
    }
    struct error *error = error_usage(
        "-collect takes hotspots, threading or uarch-exploration, not '%s'", option->value);
    return suggestion.best ? error_add(error, "did you mean %s?", suggestion.best) : error;
}

static struct error *read_collector(const struct option_use *option, struct vtune_plan *plan)
{
    static const char *const names[] = {"runss", "runsa"};
    size_t has_events;
    TRY(option_choice(option, names, COUNT_OF(names), &has_events));
    plan->short_name = names[has_events];
    plan->collect.analysis = has_events ? ANALYSIS_HARDWARE : ANALYSIS_HOTSPOTS;
    return NULL;
}

static struct error *read_duration(const struct option_use *option, uint64_t *duration)
{
    *duration = 0;
    if (strcasecmp(option->value, "unlimited") == 0)
        return NULL;
    TRY(option_seconds(option, duration));
    return *duration ? NULL : error_usage("-duration must be more than 0, or unlimited");
}

static struct error *read_option(const struct option_use *option, struct vtune_plan *plan)
{
    uint64_t pid;
    switch (option->id) {
    case VTUNE_COLLECT:
        return read_analysis(option, plan);
    case VTUNE_COLLECT_WITH:
        return read_collector(option, plan);
    case VTUNE_TARGET_PID:
        TRY(option_integer(option, 1, INT32_MAX, &pid));
        array_push(&plan->target.pids, (uint32_t)pid);
        return NULL;
    case VTUNE_TARGET_PROCESS:
        if (plan->target.name)
            return error_usage("-target-process was given twice");
        plan->target.name = option->value;
        return NULL;
    case VTUNE_DURATION:
        return read_duration(option, &plan->collect.duration);
    case VTUNE_RESUME_AFTER:
        return option_seconds(option, &plan->resume_after);
    case VTUNE_ENGINE:
        return engine_option_read(option, &plan->collect.engine);
    default:
        return NULL;
    }
}

static struct error *read_target(const struct vtune_line *line, struct vtune_plan *plan)
{
    struct target_request *target = &plan->target;
    target->command = *line->rest ? line->rest : NULL;
    int count = (target->pids.count > 0) + (target->name != NULL) + (target->command != NULL);
    if (count > 1)
        return error_usage("give one target: -target-pid, -target-process or a command");
    plan->samples_system = vtune_line_is_on(line, VTUNE_ANALYZE_SYSTEM, !count);
    if (!count && !(plan->samples_system && (vtune_line_find(line, VTUNE_DURATION) ||
                                             vtune_line_find(line, VTUNE_ANALYZE_SYSTEM))))
        return error_add(error_usage("there is no target to profile"),
                         "give -target-pid, -target-process or -- COMMAND; or for the whole "
                         "system, -duration");
    target->kind = target->command ? TARGET_COMMAND
                   : target->name  ? TARGET_NAME
                   : count         ? TARGET_PIDS
                                   : TARGET_SYSTEM;
    target->with_children = vtune_line_is_on(line, VTUNE_FOLLOW_CHILD, true) || !count;
    array_each (option, &line->options) {
        if (!target->command &&
            (option->id == VTUNE_APP_WORKING_DIR || option->id == VTUNE_RETURN_APP_EXITCODE))
            vtune_notice(line, "%s has no effect: no command is started", option->flag);
    }
    return NULL;
}

static struct error *read_start(const struct vtune_line *line, struct vtune_plan *plan)
{
    struct collect_options *collect = &plan->collect;
    collect->starts_paused = vtune_line_find(line, VTUNE_RESUME_AFTER)
                                 ? plan->resume_after > 0
                                 : vtune_line_is_on(line, VTUNE_START_PAUSED, false);
    if (collect->duration && plan->resume_after >= collect->duration)
        return error_add(error_usage("-duration would be over before -resume-after"),
                         "it counts from the start, so add the pause to it");
    return NULL;
}

struct error *vtune_plan_read(const struct vtune_line *line, struct vtune_plan *plan)
{
    *plan = (struct vtune_plan){.collect = record_defaults()};
    struct collect_options *collect = &plan->collect;
    array_each (option, &line->options)
        TRY(read_option(option, plan));
    TRY(read_start(line, plan));
    TRY(read_target(line, plan));
    TRY(vtune_modes_read(line, NULL, &(struct vtune_modes){0}));
    TRY(vtune_knobs_read(line, &plan->knobs));
    collect->period = plan->knobs.period;
    collect->events = (const char *const *)plan->knobs.events.names.items;
    collect->event_count = plan->knobs.events.names.count;
    if (collect->event_count && collect->analysis != ANALYSIS_HARDWARE)
        return error_usage("the knob event-config goes with -collect-with runsa");
    vtune_search_read(line, &plan->symbols);
    collect->search = symbol_options_search(&plan->symbols);
    collect->search.is_local = true;
    collect->ends_command = true;
    return NULL;
}

void vtune_plan_deinit(struct vtune_plan *plan)
{
    array_deinit(&plan->target.pids);
    vtune_knobs_deinit(&plan->knobs);
    symbol_options_deinit(&plan->symbols);
}

#include "vtune/knobs.h"

#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/suggest.h"
#include "base/wording.h"
#include "cli/commands/record.h"
#include "cli/options/quantity.h"
#include "model/counter.h"
#include "os/os.h"

#define ONE_TIMER "samples come from a timer, with kernel frames and without a driver"
#define FIRST_LEVEL "the top-down split always has its first level, and no other"
#define MARK_PHASES "note the phases with -command mark"

struct knob_use {
    const struct vtune_line *line;
    struct vtune_knobs *knobs;
    struct option_use option; /* whose flag is the knob's name */
};

static const struct event_alias {
    const char *ours;
    const char *intel;
} event_aliases[] = {
    {COUNTER_CYCLES, "CPU_CLK_UNHALTED.THREAD"},
    {COUNTER_INSTRUCTIONS, "INST_RETIRED.ANY"},
    {COUNTER_CACHE_MISSES, "LONGEST_LAT_CACHE.MISS"},
    {COUNTER_BRANCH_MISSES, "BR_MISP_RETIRED.ALL_BRANCHES"},
};

const char *vtune_event_name(const char *event)
{
    for (size_t index = 0; index < COUNT_OF(event_aliases); index++) {
        if (strcmp(event, event_aliases[index].ours) == 0)
            return event_aliases[index].intel;
    }
    return event;
}

static struct error *take_interval(const struct knob_use *use)
{
    struct quantity time;
    if (!quantity_parse(use->option.value, QUANTITY_SHORT_TIME, &time) ||
        time.value < SECOND / RECORD_MAX_RATE || time.value > SECOND)
        return error_usage("sampling-interval takes milliseconds from %g to 1000, not '%s'",
                           1000.0 / RECORD_MAX_RATE, use->option.value);
    use->knobs->period = time.value;
    return NULL;
}

/* Appends an event such as `INST_RETIRED.ANY:sa=2000003`, less the period, which we choose. */
static void append_event(const struct knob_use *use, const char *event, struct buffer *list)
{
    AUTO_FREE char *name = heap_format("%.*s", (int)strcspn(event, ":"), event);
    const char *ours = name;
    for (size_t index = 0; index < COUNT_OF(event_aliases); index++)
        ours = strcasecmp(name, event_aliases[index].intel) ? ours : event_aliases[index].ours;
    buffer_format(list, "%s%s", list->size ? "," : "", ours);
    for (const char *part = event + strlen(name); *part;) {
        size_t length = 1 + strcspn(part + 1, ":");
        if (strncmp(part, ":sa=", 4) == 0)
            vtune_notice(use->line, "%s%.*s has no effect: each period adapts to its event's rate",
                         name, (int)length, part);
        else
            buffer_append(list, part, length);
        part += length;
    }
}

static struct error *take_events(const struct knob_use *use)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    CLEANUP(buffer_deinit) struct buffer list = {0};
    AUTO_ARRAY vtune_words events = {0};
    vtune_split(use->option.value, &arena, &events);
    array_each (event, &events)
        append_event(use, *event, &list);
    struct option_use option = use->option;
    option.value = buffer_string(&list);
    return event_options_take(&use->knobs->events, &option);
}

static const struct knob {
    const char *name;
    /* The values that change nothing here, between commas, or NULL for any. Others are refused. */
    const char *harmless;
    const char *text; /* why they do not, or the nearest thing to the others */
    struct error *(*take)(const struct knob_use *use);
} collect_knobs[] =
    {
        {"sampling-interval", .take = take_interval},
        {"event-config", .take = take_events},
        {"sampling-mode", "sw,hw", ONE_TIMER, NULL},
        {"sampling-and-waits", "sw,hw", ONE_TIMER, NULL},
        {"enable-driverless-collection", "true,false", ONE_TIMER, NULL},
        {"accurate-cpu-time-detection", "true,false", ONE_TIMER, NULL},
        {"enable-stack-collection", "true,false", "every sample has its stack", NULL},
        {"cpu-samples-mode", "stack,nostack", "every sample has its stack", NULL},
        {"stack-size", NULL, "up to 4 MB of each stack is copied", NULL},
        {"stack-type", NULL, "stacks are unwound in software", NULL},
        {"enable-characterization-insights", NULL, "only uarch-exploration reads counters", NULL},
        {"pmu-collection-mode", "summary,detailed", "events are always sampled by function", NULL},
        {"dram-bandwidth-limits", NULL, "no bandwidth is measured", NULL},
        {"collect-frontend-bound", NULL, FIRST_LEVEL, NULL},
        {"collect-bad-speculation", NULL, FIRST_LEVEL, NULL},
        {"collect-memory-bound", NULL, FIRST_LEVEL, NULL},
        {"collect-core-bound", NULL, FIRST_LEVEL, NULL},
        {"collect-retiring", NULL, FIRST_LEVEL, NULL},
        {"collect-memory-bandwidth", "false",
         "uarch-exploration counts cache misses, not bandwidth", NULL},
        {"collection-detail", "hotspots-sampling,stack-sampling", wording_count_calls, NULL},
        {"enable-call-counts", "false", wording_count_calls, NULL},
        {"enable-trip-counts", "false", wording_count_calls, NULL},
        {"enable-context-switches", "false", "for context switches: -collect threading", NULL},
        {"enable-user-sync", "false", "for the waits that block a thread: -collect threading",
         NULL},
        {"analyze-openmp", "false", "for the waits at barriers: -collect threading", NULL},
        {"enable-user-tasks", "false", "ITT calls are not seen; " MARK_PHASES, NULL},
},
  report_knobs[] = {
      {"show-issues", "true,false", "the summary gives no advice", NULL},
};

static bool is_harmless(const struct knob *knob, const char *value)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    AUTO_ARRAY vtune_words values = {0};
    vtune_split(knob->harmless ?: "", &arena, &values);
    bool is_listed = !knob->harmless;
    array_each (listed, &values)
        is_listed |= strcasecmp(*listed, value) == 0;
    return is_listed;
}

static struct error *use_knob(const struct knob *knob, struct knob_use use)
{
    snprintf(use.option.flag, sizeof(use.option.flag), "%s", knob->name);
    if (knob->take)
        return knob->take(&use);
    if (!is_harmless(knob, use.option.value))
        return error_add(error_usage("the knob %s=%s is not supported; it may be %s", knob->name,
                                     use.option.value, knob->harmless),
                         "%s", knob->text);
    vtune_notice(use.line, "the knob %s has no effect: %s", knob->name, knob->text);
    return NULL;
}

static struct error *take_knob(const struct knob *known, size_t count, struct knob_use use)
{
    const char *text = use.option.value;
    const char *equals = strchr(text, '=');
    if (!equals || !equals[1])
        return error_usage("%s takes NAME=VALUE, not '%s'", use.option.flag, text);
    AUTO_FREE char *name = heap_format("%.*s", (int)(equals - text), text);
    use.option.value = equals + 1;
    struct suggestion suggestion = {.typed = name};
    for (size_t index = 0; index < count; index++) {
        if (strcmp(name, known[index].name) == 0)
            return use_knob(&known[index], use);
        suggestion_offer(&suggestion, known[index].name);
    }
    return error_add(error_usage("the knob %s is not supported", name),
                     "leave it out; the nearest is %s", suggestion.best ?: known[0].name);
}

struct error *vtune_knobs_read(const struct vtune_line *line, struct vtune_knobs *knobs)
{
    array_each (option, &line->options) {
        struct knob_use use = {line, knobs, *option};
        if (option->id == VTUNE_KNOB)
            TRY(take_knob(collect_knobs, COUNT_OF(collect_knobs), use));
        if (option->id == VTUNE_REPORT_KNOB)
            TRY(take_knob(report_knobs, COUNT_OF(report_knobs), use));
    }
    return NULL;
}

void vtune_knobs_deinit(struct vtune_knobs *knobs)
{
    event_options_deinit(&knobs->events);
}

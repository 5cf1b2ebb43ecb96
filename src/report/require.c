#include "report/require.h"

#include <string.h>

#include "analysis/counters/events.h"
#include "base/buffer.h"
#include "base/shell.h"
#include "base/suggest.h"
#include "model/counter.h"
#include "report/number.h"

enum {
    MAX_CAUSES = 5,
};

static bool has_values(const struct sample_table *table, enum metric_id id)
{
    return !cost_is_zero(table->metrics[id].total);
}

bool was_recorded_as(const struct sample_table *table, enum analysis analysis)
{
    return strcmp(table->recording.header.analysis, analysis_names[analysis]) == 0;
}

static struct error *point_to_log(const struct sample_table *table, struct error *error)
{
    AUTO_FREE char *path = shell_quote_path(table->path, "FILE");
    return error_add(error, "see: stackout report %s --view log", path);
}

/* What ended a collection is logged last, so those entries are the ones to give. */
static struct error *no_samples(const struct sample_table *table, const char *what)
{
    const struct recording *recording = &table->recording;
    struct error *error = error_new("%s holds no %s", table->path, what);
    size_t first = recording->log.count;
    for (size_t causes = 0; first > 0 && causes < MAX_CAUSES;)
        causes += recording->log.items[--first].level != LOG_LEVEL_INFO;
    for (size_t index = first; index < recording->log.count; index++) {
        if (recording->log.items[index].level != LOG_LEVEL_INFO)
            error = error_add(error, "%s", recording->log.items[index].message);
    }
    if (recording->progress.lost_samples)
        error = error_add(error, "samples lost: %s",
                          number_count(recording->progress.lost_samples).text);
    if (error->lines.count == 1)
        error = error_add(error, recording->damage
                                     ? "it ends before its first sample"
                                     : "its log has no warning, so the target was probably idle");
    return point_to_log(table, error);
}

static struct error *no_waits(const struct sample_table *table)
{
    if (sample_table_has_waits(table))
        return error_add(error_new("%s holds no waits", table->path),
                         "its threads never left the CPU");
    if (was_recorded_as(table, ANALYSIS_WAITS) && !sample_table_has_requests(table))
        return no_samples(table, "waits");
    struct error *error = error_new("%s holds no waits", table->path);
    if (sample_table_has_requests(table))
        error = error_add(error, "it has disk requests, which --view io shows");
    return error_add(error, "to record waits: stackout record --analysis waits TARGET");
}

static struct error *no_calls(const struct sample_table *table)
{
    struct error *error = error_new("%s holds no counted calls", table->path);
    if (sample_table_has_calls(table))
        return point_to_log(table,
                            error_add(error, "no chosen function was called, or could be probed"));
    if (was_recorded_as(table, ANALYSIS_CALLS))
        return point_to_log(table, error);
    return error_add(error, recording_is_from_windows(&table->recording)
                                ? "on Windows none are counted; leave out --metric for CPU time"
                                : "to count them: stackout record --analysis calls TARGET");
}

static struct error *no_cpu_time(const struct sample_table *table)
{
    if (has_values(table, METRIC_THREAD_STATES))
        return error_add(error_new("%s holds no CPU samples", table->path),
                         "its threads only waited; the summary and --view states show for what");
    if (!has_values(table, METRIC_WAIT))
        return no_samples(table, "CPU samples");
    return error_add(error_new("%s holds no CPU samples", table->path),
                     "its threads only waited: add --metric wait");
}

static const char *how_to_get_events(const struct recording *recording)
{
    return recording_is_from_windows(recording)
               ? "on Windows stackout has the timer only; see --view bottom-up"
               : "to record events: stackout record --analysis hardware TARGET";
}

static struct error *unknown_metric(const struct sample_table *table, const char *name)
{
    struct suggestion suggestion = {.typed = name};
    CLEANUP(buffer_deinit) struct buffer declared = {0};
    CLEANUP(buffer_deinit) struct buffer events = {0};
    for (const struct metric *metric = table->metrics;
         metric < table->metrics + table->metric_count; metric++) {
        struct buffer *list = metric_is_event(metric) ? &events : &declared;
        if (!metric->declared->help)
            continue;
        suggestion_offer(&suggestion, metric->name);
        buffer_format(list, "%s%s", list->size ? ", " : "", metric->name);
    }
    struct error *error = error_usage("--metric takes %s or an event of the recording, not '%s'",
                                      buffer_string(&declared), name);
    if (suggestion.best)
        return error_add(error, "did you mean %s?", suggestion.best);
    return events.size ? error_add(error, "it has %s", buffer_string(&events))
                       : error_add(error, "it has none; %s", how_to_get_events(&table->recording));
}

static struct error *require_event(const struct sample_table *table, const struct metric *event,
                                   struct log *log)
{
    if (!event->is_present)
        return point_to_log(table, error_new("%s was not counted: it was %s", event->name,
                                             events_why_unknown(event)));
    if (!event->total.samples)
        return error_new("%s has no stacks: its count is 0", event->name);
    uint64_t all = 0, stackless = 0;
    array_each (group, &event->groups) {
        all += group->cost.weight;
        stackless += group->flags & COUNTER_UNSAMPLED ? group->cost.weight : 0;
    }
    /* Counters are read for a thread together with all that it has started. */
    if (stackless > all / 10)
        log_info(log,
                 "%.0f%% of %s have no stack; a thread's part of those includes that of the "
                 "threads and processes that it started",
                 100 * (double)stackless / (double)all, event->name);
    return NULL;
}

struct error *require_weighed_metric(const struct sample_table *table, const char *name,
                                     struct log *log)
{
    const struct metric *metric = table->weighed;
    if (!metric)
        return unknown_metric(table, name);
    if (metric_is_event(metric))
        return require_event(table, metric, log);
    if (!cost_is_zero(metric->total))
        return NULL;
    switch (metric->number) {
    case METRIC_CPU:
        return no_cpu_time(table);
    case METRIC_WAIT:
        return no_waits(table);
    case METRIC_CALLS:
        return no_calls(table);
    default:
        return point_to_log(table,
                            error_new("%s holds no samples of %s", table->path, metric->noun));
    }
}

static bool has_any_samples(const struct sample_table *table)
{
    bool has_any = sample_table_has_waits(table) || sample_table_has_requests(table);
    for (size_t position = 0; position < table->metric_count; position++)
        has_any |= table->metrics[position].declared->help &&
                   !cost_is_zero(table->metrics[position].total);
    return has_any;
}

struct error *require_any_samples(const struct sample_table *table)
{
    return has_any_samples(table) ? NULL : no_cpu_time(table);
}

bool holds_only_reports(const struct sample_table *table)
{
    return !has_any_samples(table) && !has_values(table, METRIC_THREAD_STATES) &&
           (has_values(table, METRIC_GC_PAUSES) || has_values(table, METRIC_EXCEPTIONS));
}

struct error *require_samples_or_states(const struct sample_table *table)
{
    return has_values(table, METRIC_THREAD_STATES) || holds_only_reports(table)
               ? NULL
               : require_any_samples(table);
}

struct error *require_waits(const struct sample_table *table)
{
    return sample_table_has_waits(table) ? NULL : no_waits(table);
}

struct error *require_waits_or_requests(const struct sample_table *table)
{
    return sample_table_has_requests(table) ? NULL : require_waits(table);
}

struct error *require_cpu_or_calls(const struct sample_table *table)
{
    return has_values(table, METRIC_CPU) || has_values(table, METRIC_CALLS)
               ? NULL
               : no_samples(table, "CPU samples");
}

struct error *require_events(const struct sample_table *table)
{
    if (!table->events.count) {
        struct error *error = error_new("%s holds no events", table->path);
        if (!recording_is_from_windows(&table->recording) &&
            was_recorded_as(table, ANALYSIS_HARDWARE))
            return point_to_log(table, error);
        return error_add(error, "%s", how_to_get_events(&table->recording));
    }
    bool has_any = has_values(table, METRIC_CPU);
    array_each (event, &table->events)
        has_any |= !cost_is_zero(event->total);
    return has_any ? NULL : no_samples(table, "samples");
}

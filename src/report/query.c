#include "report/query.h"

#include <strings.h>

#include "analysis/resymbolize.h"
#include "recording/shared_frames.h"
#include "report/require.h"

static const char *weighed_name(const struct query *query)
{
    return query->metric ?: metric_declarations.items[METRIC_CPU].name;
}

bool query_weighs(const struct query *query, enum metric_id id)
{
    return strcasecmp(weighed_name(query), metric_declarations.items[id].name) == 0;
}

static bool shows_other_metrics(const struct query *query)
{
    return query->needs.other_metrics && query_weighs(query, METRIC_CPU);
}

static bool classifies_waits(const struct query *query)
{
    return query->drops_idle ||
           (query->needs.waits && (shows_other_metrics(query) || query_weighs(query, METRIC_WAIT)));
}

static void attach_sinks(struct query *query, struct table_request *request)
{
    const struct query_needs *needs = &query->needs;
    if (classifies_waits(query)) {
        wait_spans_init(&query->spans, &query->filter, needs->all_spans);
        array_push(&request->sinks, &query->spans.sink);
        gc_log_attach(&query->gc, &query->table, request);
    }
    if (needs->concurrency) {
        tick_sampler_init(&query->ticks, &query->table);
        array_push(&request->sinks, &query->ticks.sink);
    }
    if (needs->max_ticks) {
        tick_log_init(&query->tick_log, &query->table.recording, needs->max_ticks);
        array_push(&request->sinks, &query->tick_log.sink);
    }
    if (needs->time_bins) {
        time_bins_init(&query->bins, &query->table, &query->filter);
        array_push(&request->sinks, &query->bins.sink);
    }
    if (needs->call_timer) {
        call_timer_init(&query->call_timer, &query->table, CALL_TIMER_WINDOW);
        array_push(&request->sinks, &query->call_timer.sink);
    }
    if (needs->rows) {
        row_log_init(&query->rows, needs->rows, &query->table.recording, &query->filter,
                     needs->max_rows ?: UINT64_MAX);
        array_push(&request->sinks, &query->rows.sink);
    }
}

struct error *query_read(struct query *query)
{
    if (!query->set.paths.count)
        array_push(&query->set.paths, query->path);
    struct table_request request = {
        .set = &query->set,
        .filter = &query->filter,
        .declarations = query->declarations.count ? query->declarations : metric_declarations,
        .weighed = weighed_name(query),
        .aggregation = query->needs.aggregation,
    };
    attach_sinks(query, &request);
    struct error *error = sample_table_read(&query->table, &request);
    array_deinit(&request.sinks);
    array_deinit(&request.sinks_of_all_times);
    TRY(error);
    gc_log_finish(&query->gc);
    if (query->needs.time_bins)
        time_bins_finish(&query->bins);
    if (query->table.recording.damage)
        log_warning(query->log, "%s is incomplete, so this covers only its intact part: %s",
                    query->path, query->table.recording.damage);
    if (query->table.has_late_pause)
        log_warning(query->log,
                    "%s gives a pause only after the samples that followed it, so the time "
                    "filter chose those as if there had been no pause",
                    query->path);
    if (query->filter.times.count && !filter_overlap(&query->filter, 0, UINT64_MAX))
        return error_new("the collection was paused all through that time");
    return NULL;
}

static struct error *drop_idle(struct query *query)
{
    if (query->waits.idle.samples == query->waits.total.samples)
        return error_add(error_new("all the waits are idle"), "leave out --no-idle to see them");
    profile_replace_groups(&query->profile, waits_groups(&query->waits, false));
    return NULL;
}

struct error *query_analyse(struct query *query)
{
    struct sample_table *table = &query->table;
    if (shows_other_metrics(query))
        TRY((query->needs.require ?: require_any_samples)(table));
    else
        TRY(require_weighed_metric(table, query->metric, query->log));
    const struct symbol_search *search = &query->search;
    if (search->folder_count || search->server_count || search->use_network)
        resymbolize_apply(&table->recording, search, query->log, NULL);
    /* A counted call has only one caller, and that may be shared too. Counts and times must be
     * those of the same code. */
    if (!sample_table_has_calls(table))
        shared_frames_resolve(&table->recording);

    /* The stack of a call has two frames, so a filter may name code that only other samples have.
     */
    bool weighs_calls = query_weighs(query, METRIC_CALLS);
    bool matches_any = weighs_calls || shows_other_metrics(query);
    enum selection_scope any = query->needs.runtime_reports || holds_only_reports(table)
                                   ? SELECT_WITH_REPORTS
                                   : SELECT_ANY_METRIC;
    TRY(profile_init(&query->profile, table, &query->filter,
                     matches_any ? any : SELECT_WEIGHED_METRIC, query->log));
    if (weighs_calls)
        TRY(call_counts_weigh(&query->profile));
    if (classifies_waits(query) &&
        (sample_table_has_waits(table) || sample_table_has_requests(table)))
        TRY(waits_init(&query->waits, &query->profile, METRIC_WAIT, &query->filter, &query->spans,
                       &query->gc));
    static const struct wait_spans no_spans = {0};
    if (classifies_waits(query) && table->metrics[METRIC_THREAD_STATES].is_present)
        TRY(waits_init(&query->states, &query->profile, METRIC_THREAD_STATES, &query->filter,
                       &no_spans, &query->gc));
    if (query->drops_idle)
        TRY(drop_idle(query));
    return query->needs.skips_tree ? NULL : profile_build_tree(&query->profile, &query->filter);
}

struct error *query_run(struct query *query)
{
    return query_read(query) ?: query_analyse(query);
}

void query_deinit(struct query *query)
{
    row_log_deinit(&query->rows);
    call_timer_deinit(&query->call_timer);
    tick_log_deinit(&query->tick_log);
    time_bins_deinit(&query->bins);
    tick_sampler_deinit(&query->ticks);
    wait_spans_deinit(&query->spans);
    gc_log_deinit(&query->gc);
    waits_deinit(&query->waits);
    waits_deinit(&query->states);
    profile_deinit(&query->profile);
    sample_table_deinit(&query->table);
    filter_deinit(&query->filter);
    recording_set_deinit(&query->set);
}

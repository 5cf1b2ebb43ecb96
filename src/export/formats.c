#include "export/formats.h"

#include "analysis/calls/call_counts.h"
#include "base/shell.h"

/* clang-format off */
#define EACH_FORMAT(X) \
    X(export_folded) \
    X(export_pprof) \
    X(export_firefox) \
    X(export_chrome) \
    X(export_callgrind)
/* clang-format on */

#define DECLARE(name) extern const struct export_format name;
#define ADDRESS(name) &(name),

EACH_FORMAT(DECLARE)

const struct export_format *const export_formats[] = {EACH_FORMAT(ADDRESS)};
const size_t export_format_count = COUNT_OF(export_formats);

/* A format that shows other metrics still weighs its stacks by CPU time. */
static struct error *no_cpu_samples(const struct sample_table *table)
{
    struct error *error = table->metrics[METRIC_CPU].total.samples
                              ? error_new("no CPU sample passes the filters")
                              : error_new("%s holds no CPU samples", table->path);
    for (const struct metric *metric = table->metrics;
         metric < table->metrics + table->metric_count; metric++) {
        if (metric->is_weighed || !metric->declared->help || cost_is_zero(metric->total))
            continue;
        AUTO_FREE char *name = shell_quote(metric->name, "NAME");
        if (metric_is_event(metric))
            return error_add(error, "for an event, add its name, as in --metric %s", name);
        error = error_add(error, "for its %s, add --metric %s", metric->noun, name);
    }
    return error;
}

struct error *export_run(const struct export_format *format, struct query *query,
                         struct export_stream *stream)
{
    query->needs = format->needs;
    query->filter.splits_kinds = true;
    TRY(query_run(query));
    const struct profile *profile = &query->profile;
    if (cost_is_zero(profile->total))
        return no_cpu_samples(&query->table);
    /* No format can mark one count as inexact. */
    AUTO_FREE char *inexact = format->has_call_counts || profile_weighs(profile, METRIC_CALLS)
                                  ? call_counts_name_inexact(profile)
                                  : NULL;
    if (inexact)
        log_warning(query->log,
                    "some counts of calls are inexact, and report --view calls says why: %s",
                    inexact);
    struct export_source source = {profile, &query->filter,
                                   query->waits.profile ? &query->waits : NULL, &query->rows,
                                   query->drops_idle};
    return format->write(&source, stream);
}

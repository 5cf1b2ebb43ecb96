/* The summary's part on the samples that pass the filter, and their CPU time. */
#include "analysis/quality.h"
#include "report/summary/parts.h"
#include "report/summary/phrases.h"

/* The end of the line "Collected", which says how many samples were lost. The caller frees it. */
static char *describe_loss(const struct sample_table *table)
{
    const struct run_progress *progress = &table->recording.progress;
    uint64_t lost = progress->lost_samples;
    bool has_other_losses = progress->gaps.count || progress->lost_history ||
                            table->metrics[METRIC_MISSED_EVENTS].total.weight;
    uint64_t kept = sample_table_kept_samples(table);
    return lost ? heap_format("; %s more lost (%s)", number_count(lost).text,
                              number_share(lost, lost + kept).text)
                : heap_string(has_other_losses ? "" : ", none lost");
}

static void add_cpu_time(const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    uint64_t total = profile->total.weight;
    if (cost_is_zero(profile->total))
        return;
    struct cpu_modes modes = quality_modes(profile);
    AUTO_FREE char *unsampled =
        heap_format(PHRASE_UNSAMPLED, number_share(modes.unsampled, total).text);
    summary_add_line(report, LABEL_CPU_TIME, PHRASE_CPU_TIME, number_seconds(total).text,
                     number_share(modes.user, total).text, number_share(modes.kernel, total).text,
                     modes.unsampled ? unsampled : "");
}

static void add_cpu_clock(const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    struct cpu_clock clock = cpu_clock_total(&profile->clocks);
    uint64_t error = MAX(clock.counted, clock.explained) - MIN(clock.counted, clock.explained);
    /* Over a few samples, chance explains any difference. */
    uint64_t allowed = MAX(clock.counted / SUMMARY_UNEXPLAINED_DIVISOR,
                           SUMMARY_UNEXPLAINED_DIVISOR * profile->recording->header.period);
    if (!clock.counted || cost_is_zero(profile->total) ||
        summary_abridges(report, error <= allowed, "%s", ""))
        return;
    uint64_t sampled = profile->total.weight - quality_modes(profile).unsampled;
    uint64_t unchecked = sampled - MIN(sampled, clock.explained);
    AUTO_FREE char *rest = unchecked > sampled / SUMMARY_UNCHECKED_DIVISOR
                               ? heap_format(PHRASE_UNCHECKED, number_seconds(unchecked).text)
                               : heap_string("");
    summary_add_line(report, LABEL_CPU_CLOCK, PHRASE_CPU_CLOCK, number_seconds(clock.counted).text,
                     number_ratio(100 * (double)clock.explained / (double)clock.counted, 1).text,
                     rest);
}

static void add_missed_events(const struct report *report)
{
    const struct metric *metrics = report->query->table.metrics;
    uint64_t missed = metrics[METRIC_MISSED_EVENTS].total.weight;
    uint64_t time = metrics[METRIC_RECONSTRUCTED].total.weight;
    bool is_good = time <= metrics[METRIC_WAIT].total.weight / SUMMARY_FLAWED_DIVISOR;
    if (missed && !summary_abridges(report, is_good, "%s %s missed", number_count(missed).text,
                                    missed == 1 ? "switch or wakeup" : "switches or wakeups"))
        summary_add_line(
            report, "Missed events",
            "%s switches or wakeups; %s of waits are timed from the scheduler's totals",
            number_count(missed).text, number_seconds(time).text);
}

static void add_collected(const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    const struct sample_table *table = profile->table;
    AUTO_FREE char *cpu = report_describe_samples(profile);
    uint64_t waits = report->query->waits.total.samples;
    AUTO_FREE char *samples = sample_table_has_waits(table)
                                  ? heap_format(PHRASE_WITH_WAITS, cpu, number_count(waits).text)
                                  : heap_string(cpu);
    AUTO_FREE char *loss = describe_loss(table);
    bool is_good = table->recording.progress.lost_samples <=
                   sample_table_kept_samples(table) / SUMMARY_FLAWED_DIVISOR;
    if (!summary_abridges(report, is_good, "%s%s", profile->total.samples || !waits ? cpu : samples,
                          loss))
        summary_add_line(report, LABEL_COLLECTED, "%s%s", samples, loss);
}

static void add_facts(struct facts *facts, const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    struct cost total = profile->total;
    struct cpu_modes modes = quality_modes(profile);
    facts_add_integer(facts, "samples", total.samples);
    facts_add_number(facts, "cpu_seconds", number_exact_seconds(total.weight));
    facts_add_number(facts, "user_percent", number_percent(modes.user, total.weight));
    facts_add_number(facts, "kernel_percent", number_percent(modes.kernel, total.weight));
    facts_add_number(facts, "unsampled_seconds", number_exact_seconds(modes.unsampled));
    struct cpu_clock clock = cpu_clock_total(&profile->clocks);
    facts_add_if_known(facts, "system_cpu_seconds", clock.counted,
                       number_exact_seconds(clock.counted));
    facts_add_if_known(facts, "explained_cpu_seconds", clock.counted,
                       number_exact_seconds(clock.explained));
}

static void write_page_terms(const struct query *query, struct json *json)
{
    AUTO_FREE char *loss = describe_loss(&query->table);
    json_string(json, "loss", loss);
    json_integer(json, "recordedSamples", query->profile.metric->total.samples);
    json_integer(json, "hasWaits", sample_table_has_waits(&query->table));
}

const struct summary_part summary_samples = {
    .lines = add_collected, .facts = add_facts, .page_terms = write_page_terms};
const struct summary_part summary_missed_events = {.lines = add_missed_events};
const struct summary_part summary_cpu_time = {.lines = add_cpu_time};
const struct summary_part summary_cpu_clock = {.lines = add_cpu_clock};

/* The summary's part on the collection as a whole: its target, time and rate, and what it lost. */
#include "report/summary/parts.h"
#include <string.h>

static void add_lines(const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    const struct run_header *header = &profile->recording->header;
    const struct run_progress *progress = &profile->recording->progress;
    summary_add_line(report, "Target", "%s on %s", header->target, header->host);
    struct number rate = number_count(number_rate(recording_mean_period(profile->recording)));
    struct number nominal = number_count(number_rate(header->period));
    AUTO_FREE char *rates = strcmp(rate.text, nominal.text) == 0
                                ? heap_format("%s Hz", rate.text)
                                : heap_format("%s Hz (down from %s)", rate.text, nominal.text);
    summary_add_line(report, "Recorded", "%s for %s, at %s with the %s engine",
                     number_date(header->wall_time).text, number_seconds(progress->duration).text,
                     rates, header->engine);
    if (recording_time_paused(profile->recording))
        summary_add_line(report, "Paused", "for %s more, which no time here includes",
                         number_seconds(recording_time_paused(profile->recording)).text);
    if (progress->lost_time)
        summary_add_line(report, "Lost", "%s more, which the agent could not write to its folder",
                         number_seconds(progress->lost_time).text);
    if (progress->lost_history)
        summary_add_line(report, "Lost", "%s records of mappings and forks",
                         number_count(progress->lost_history).text);
    if (progress->gaps.count)
        summary_add_line(report, "Lost",
                         "context switches, in %s gap%s: %s of the threads' time is unknown, and "
                         "counts as neither running nor waiting",
                         number_count(progress->gaps.count).text,
                         progress->gaps.count == 1 ? "" : "s",
                         number_seconds(progress->gaps.thread_time).text);
}

static void add_facts(struct facts *facts, const struct report *report)
{
    const struct profile *profile = &report->query->profile;
    const struct recording *recording = profile->recording;
    const struct run_header *header = &recording->header;
    facts_add_text(facts, "view", report->name);
    facts_add_text(facts, "damage", recording->damage);
    facts_add_text(facts, "target", header->target);
    facts_add_text(facts, "host", header->host);
    facts_add_text(facts, "system", header->system);
    facts_add_text(facts, "producer", header->producer);
    facts_add_text(facts, "analysis", header->analysis);
    facts_add_text(facts, "engine", header->engine);
    facts_add_text(facts, "start_time", number_iso_date(header->wall_time).text);
    facts_add_integer(facts, "rate_hz", number_rate(recording_mean_period(recording)));
    facts_add_integer(facts, "nominal_rate_hz", number_rate(header->period));
    facts_add_integer(facts, "lowest_rate_hz", number_rate(recording_max_period(recording)));
    facts_add_number(facts, "duration_seconds", number_exact_seconds(recording->progress.duration));
    facts_add_number(facts, "paused_seconds",
                     number_exact_seconds(recording_time_paused(recording)));
    facts_add_number(facts, "lost_seconds", number_exact_seconds(recording->progress.lost_time));
    facts_add_integer(facts, "file_bytes", recording->size);
    facts_add_integer(facts, "recorded_samples", profile->metric->total.samples);
    facts_add_integer(facts, "lost_samples", recording->progress.lost_samples);
    facts_add_integer(facts, "lost_mapping_records", recording->progress.lost_history);
    facts_add_integer(facts, "switch_gaps", recording->progress.gaps.count);
    facts_add_number(facts, "switch_gap_seconds",
                     number_exact_seconds(recording->progress.gaps.thread_time));
}

const struct summary_part summary_run = {.lines = add_lines, .facts = add_facts};

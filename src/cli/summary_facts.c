/* The summary for scripts: a JSON object, or the same keys and values as rows of CSV. */
#include "cli/caveats.h"
#include "cli/event_parts.h"
#include "cli/summary_parts.h"

void facts_add_text(struct facts *facts, const char *key, const char *value)
{
    if (facts->json) {
        json_string(facts->json, key, value);
        return;
    }
    AUTO_FREE char *path = facts->group && key ? heap_format("%s.%s", facts->group, key)
                                               : heap_string(key ? key : facts->group);
    table_add_text(&facts->table, path);
    table_add_text(&facts->table, value);
}

void facts_add_number(struct facts *facts, const char *key, struct number value)
{
    if (facts->json)
        json_literal(facts->json, key, value.text);
    else
        facts_add_text(facts, key, value.text);
}

void facts_add_integer(struct facts *facts, const char *key, uint64_t value)
{
    facts_add_number(facts, key, number_integer(value));
}

void facts_add_if_known(struct facts *facts, const char *key, bool is_known, struct number value)
{
    if (is_known)
        facts_add_number(facts, key, value);
    else
        facts_add_text(facts, key, NULL);
}

void facts_open_group(struct facts *facts, const char *key, char bracket)
{
    facts->group = key;
    if (facts->json)
        json_open(facts->json, key, bracket);
}

void facts_close_group(struct facts *facts, char bracket)
{
    facts->group = NULL;
    if (facts->json)
        json_close(facts->json, bracket);
}

static void add_run(struct facts *facts, const struct profile *profile)
{
    const struct recording *recording = profile->recording;
    const struct run_header *header = &recording->header;
    facts_add_text(facts, "view", "summary");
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
    facts_add_integer(facts, "recorded_samples", profile->tally->total.samples);
    facts_add_integer(facts, "lost_samples", recording->progress.lost_samples);
    facts_add_integer(facts, "lost_mapping_records", recording->progress.lost_history);
    facts_add_integer(facts, "switch_gaps", recording->progress.gaps.count);
    facts_add_number(facts, "switch_gap_seconds",
                     number_exact_seconds(recording->progress.gaps.thread_time));
    facts_add_integer(facts, "samples", profile->total.samples);
    facts_add_number(facts, "cpu_seconds", number_exact_seconds(profile->total.weight));
}

static void add_stacks(struct facts *facts, const struct quality *quality,
                       const struct profile *profile)
{
    struct cost total = profile->total;
    struct cpu_modes modes = quality_modes(profile);
    struct cost whole = quality->stacks_by_end[STACK_WHOLE];
    facts_add_number(facts, "user_percent", number_percent(modes.user, total.weight));
    facts_add_number(facts, "kernel_percent", number_percent(modes.kernel, total.weight));
    facts_add_number(facts, "unsampled_seconds", number_exact_seconds(modes.unsampled));
    struct cpu_clock clock = cpu_clock_total(&profile->clocks);
    facts_add_if_known(facts, "system_cpu_seconds", clock.counted,
                       number_exact_seconds(clock.counted));
    facts_add_if_known(facts, "explained_cpu_seconds", clock.counted,
                       number_exact_seconds(clock.explained));
    facts_add_integer(facts, "whole_stacks", whole.samples);
    facts_add_number(facts, "whole_stacks_percent",
                     number_percent(whole.weight, quality->stacks.weight));
    facts_open_group(facts, "cut_stacks", '{');
    for (enum stack_end end = STACK_WHOLE + 1; end < STACK_END_COUNT; end++) {
        if (quality->stacks_by_end[end].samples)
            facts_add_integer(facts, stack_end_key(end), quality->stacks_by_end[end].samples);
    }
    facts_close_group(facts, '}');
}

static void add_frames(struct facts *facts, const struct quality *quality)
{
    facts_add_integer(facts, "frames", quality->frames.samples);
    facts_add_integer(facts, "named_frames", quality->named_frames.samples);
    facts_add_number(facts, "named_frames_percent",
                     number_percent(quality->named_frames.weight, quality->frames.weight));
    facts_open_group(facts, "unnamed_frames", '{');
    for (enum unnamed_cause cause = 0; cause < UNNAMED_CAUSE_COUNT; cause++) {
        if (quality->unnamed_by_cause[cause].samples)
            facts_add_integer(facts, unnamed_cause_key(cause),
                              quality->unnamed_by_cause[cause].samples);
    }
    facts_close_group(facts, '}');
    facts_open_group(facts, "unnamed_modules", '{');
    array_each (entry, &quality->unnamed_modules)
        facts_add_integer(facts, entry->module->path, entry->frames.samples);
    facts_close_group(facts, '}');
    facts_add_integer(facts, "guessed_frames", quality->guessed_frames.samples);
    facts_add_integer(facts, "guessed_stacks", quality->guessed_stacks.samples);
}

static void add_all(struct facts *facts, const struct view *view)
{
    const struct profile *profile = &view->input->profile;
    CLEANUP(quality_deinit) struct quality quality;
    quality_init(&quality, profile, &profile->selection.entries);
    add_run(facts, profile);
    add_stacks(facts, &quality, profile);
    add_frames(facts, &quality);
    summary_steal_throttle_facts(facts, profile->recording);
    summary_waits_facts(facts, view);
    summary_calls_facts(facts, view);
    summary_events_facts(facts, view);
    facts_open_group(facts, "warnings", '[');
    array_each (entry, &profile->recording->log) {
        if (entry->level != LOG_LEVEL_INFO)
            facts_add_text(facts, NULL, entry->message);
    }
    facts_close_group(facts, ']');
    facts_open_group(facts, "distortions", '[');
    CLEANUP(caveats_deinit) caveat_list caveats = caveats_of(view->input);
    array_each (caveat, &caveats) {
        if (!caveat->has_own_line)
            facts_add_text(facts, NULL, caveat->text);
    }
    facts_close_group(facts, ']');
}

static void write_json(const struct view *view)
{
    struct json json = {.text = view->text};
    json_open(&json, NULL, '{');
    add_all(&(struct facts){.json = &json}, view);
    AUTO_ARRAY function_rows rows = ranking_of_functions(&view->input->profile);
    size_t hot = ranking_count_hot(&rows);
    size_t shown = MIN(hot, view->limit);
    CLEANUP(table_deinit) struct table table = view_function_table(view, &rows, shown);
    json_integer(&json, "omitted", hot - shown);
    table_append_json(&table, "functions", &json);
    json_close(&json, '}');
}

void view_summary_facts(const struct view *view)
{
    static const struct table_column columns[] = {{"key", NULL, false}, {"value", NULL, false}};
    if (view->format == TABLE_JSON) {
        write_json(view);
        return;
    }
    struct facts facts = {.table = VIEW_TABLE(view, columns)};
    add_all(&facts, view);
    table_append_csv(&facts.table, view->text);
    table_deinit(&facts.table);
}

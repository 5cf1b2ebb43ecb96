#include "cli/view.h"

#include "base/text.h"
#include "cli/event_parts.h"
#include "cli/number.h"
#include "report/summary/phrases.h"

void view_add_cost(const struct view *view, struct table *table, struct cost cost)
{
    table_add_share(table, cost.weight, view->input->profile.total.weight);
    (view->input->tally.event ? table_add_count : table_add_seconds)(table, cost.weight);
    table_add_count(table, cost.samples);
}

void view_add_kinds(struct table *table, uint8_t kinds)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (enum code_kind kind = CODE_PLAIN + 1; kind < CODE_KIND_COUNT; kind++) {
        if (kinds >> kind & 1)
            buffer_format(&text, "%s%s", text.size ? "+" : "", code_kind_key(kind));
    }
    table_add_text(table, text.size ? buffer_string(&text) : NULL);
}

char *view_describe_samples(const struct profile *profile)
{
    const struct tally *tally = profile->tally;
    uint64_t recorded = (profile->metric == METRIC_WAIT ? tally->wait_total : tally->total).samples;
    if (profile->total.samples == recorded)
        return heap_format("%s sample%s", number_count(recorded).text, recorded == 1 ? "" : "s");
    return heap_format(PHRASE_SOME_SAMPLES, number_count(profile->total.samples).text,
                       number_count(recorded).text);
}

void view_note_limit(const struct view *view, size_t shown, size_t available, const char *things)
{
    if (available > shown)
        buffer_format(view->text, "\nShowing %s of %s %s; --limit 0 shows all.\n",
                      number_count(shown).text, number_count(available).text, things);
}

static void finish_text(const struct view *view, const struct table *table, size_t available,
                        const char *things)
{
    const struct profile *profile = &view->input->profile;
    if (view->input->tally.event) {
        AUTO_FREE char *samples = view_describe_samples(profile);
        buffer_format(view->text, "%s, %s ", samples, number_count(profile->total.weight).text);
        text_append_visible(view->text, view->input->tally.event);
        buffer_append_text(view->text, "\n\n");
    } else if (!cost_is_zero(profile->total)) {
        AUTO_FREE char *samples = view_describe_samples(profile);
        buffer_format(view->text, "%s, %s of %s time\n\n", samples,
                      number_seconds(profile->total.weight).text,
                      profile->metric == METRIC_WAIT ? "wait" : "CPU");
    }
    table_append_text(table, view->text);
    view_note_limit(view, view->limit, available, things);
}

static void finish_json(const struct view *view, const struct table *table, size_t available)
{
    const struct profile *profile = &view->input->profile;
    struct json json = {.text = view->text};
    json_open(&json, NULL, '{');
    json_string(&json, "view", view->name);
    json_string(&json, "damage", view->input->tally.recording.damage);
    if (view->input->tally.event) {
        json_integer(&json, "samples", profile->total.samples);
        json_string(&json, "event", view->input->tally.event);
        json_integer(&json, "count", profile->total.weight);
    } else if (profile->recording) {
        json_integer(&json, "samples", profile->total.samples);
        json_literal(&json, profile->metric == METRIC_WAIT ? "wait_seconds" : "cpu_seconds",
                     number_exact_seconds(profile->total.weight).text);
    }
    json_integer(&json, "omitted", available - MIN(available, view->limit));
    table_append_json(table, "rows", &json);
    json_close(&json, '}');
}

void view_finish(const struct view *view, const struct table *table, size_t available,
                 const char *things)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct table counted = *table;
    if (view->input->tally.event) {
        counted.columns = event_parts_columns(table, &arena);
        table = &counted;
    }
    if (view->format == TABLE_TEXT)
        finish_text(view, table, available, things);
    else if (view->format == TABLE_CSV)
        table_append_csv(table, view->text);
    else
        finish_json(view, table, available);
}

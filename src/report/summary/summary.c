#include "report/summary/summary.h"

#include "report/findings/findings.h"
#include "report/summary/parts.h"

enum {
    MIN_WIDTH = 60,
    MAX_WIDTH = 100,
    TEXT_ROWS = 10,
};

/* The parts in the order of text, and in that of the keys in CSV and JSON. */
static const struct summary_part *const text_order[] = {
    &summary_findings, &summary_run,      &summary_samples,     &summary_functions,
    &summary_waits,    &summary_calls,    &summary_events,      &summary_steal_throttle,
    &summary_quality,  &summary_warnings, &summary_distortions,
};
static const struct summary_part *const key_order[] = {
    &summary_run,         &summary_samples,  &summary_quality,   &summary_steal_throttle,
    &summary_waits,       &summary_calls,    &summary_events,    &summary_warnings,
    &summary_distortions, &summary_findings, &summary_functions,
};

_Static_assert(sizeof(text_order) == sizeof(key_order), "each part is in both");

static void write_text(const struct report *report)
{
    struct report screen = *report;
    screen.width =
        report->width && report->width < MAX_WIDTH ? MAX(report->width, MIN_WIDTH) : MAX_WIDTH;
    /* Two tables share the screen. */
    if (report->query->waits.passed.count && report->is_brief)
        screen.limit = TEXT_ROWS / 2;
    for (size_t index = 0; index < COUNT_OF(text_order); index++) {
        if (text_order[index]->lines)
            text_order[index]->lines(&screen);
    }
    for (size_t index = 0; index < COUNT_OF(text_order); index++) {
        if (text_order[index]->table)
            text_order[index]->table(&screen);
    }
}

static void add_facts(struct facts *facts, const struct report *report)
{
    for (size_t index = 0; index < COUNT_OF(key_order); index++) {
        if (key_order[index]->facts)
            key_order[index]->facts(facts, report);
    }
}

static struct error *show(const struct report *report)
{
    static const struct table_column columns[] = {{"key", NULL, false}, {"value", NULL, false}};
    if (report->format == TABLE_TEXT) {
        write_text(report);
    } else if (report->format == TABLE_JSON) {
        struct json json = {.text = report->text};
        json_open(&json, NULL, '{');
        add_facts(&(struct facts){.json = &json}, report);
        json_close(&json, '}');
    } else {
        struct facts facts = {.table = REPORT_TABLE(report, columns)};
        add_facts(&facts, report);
        table_append_csv(&facts.table, report->text);
        table_deinit(&facts.table);
    }
    return NULL;
}

const struct view view_summary = {
    .name = "summary",
    .help = "quality and hot functions (the default)",
    .text_limit = TEXT_ROWS,
    .needs = {FINDINGS_NEEDS, .concurrency = true},
    .show = show,
};

void summary_write_lines(struct query *query, struct json *json)
{
    static const struct {
        const char *key;
        const struct summary_part *part;
    } unfiltered[] = {{"run", &summary_run},
                      {"share", &summary_steal_throttle},
                      {"distortions", &summary_distortions},
                      {"warnings", &summary_warnings}};
    for (size_t index = 0; index < COUNT_OF(unfiltered); index++) {
        json_open(json, unfiltered[index].key, '[');
        unfiltered[index].part->lines(&(struct report){.query = query, .lines = json});
        json_close(json, ']');
    }
    for (size_t index = 0; index < COUNT_OF(text_order); index++) {
        if (text_order[index]->page_terms)
            text_order[index]->page_terms(query, json);
    }
}

#include "report/summary/summary.h"

#include "report/findings/findings.h"
#include "report/require.h"
#include "report/summary/parts.h"

enum {
    MIN_WIDTH = 60,
    MAX_WIDTH = 100,
    TEXT_ROWS = 10,
};

/* The parts in the order of text: what the service did, the measures of the recording's quality,
 * and its warnings. Each list ends with NULL. */
static const struct summary_part *const service_parts[] = {
    &summary_findings, &summary_states,    &summary_run,
    &summary_cpu_time, &summary_functions, &summary_waits,
    &summary_calls,    &summary_events,    NULL,
};
static const struct summary_part *const quality_parts[] = {
    &summary_samples, &summary_cpu_clock,     &summary_steal_throttle,
    &summary_quality, &summary_missed_events, NULL,
};
static const struct summary_part *const warning_parts[] = {&summary_warnings, &summary_distortions,
                                                           NULL};

/* Those that have keys in CSV and JSON, or terms for the page. */
static const struct summary_part *const key_order[] = {
    &summary_run,
    &summary_samples,
    &summary_quality,
    &summary_steal_throttle,
    &summary_waits,
    &summary_calls,
    &summary_events,
    &summary_warnings,
    &summary_distortions,
    &summary_states,
    &summary_findings,
    &summary_functions,
    NULL,
};

static void add_lines(const struct report *report, const struct summary_part *const *parts)
{
    for (; *parts; parts++) {
        if ((*parts)->lines)
            (*parts)->lines(report);
    }
}

static void add_facts(struct facts *facts, const struct report *report,
                      const struct summary_part *const *parts)
{
    for (; *parts; parts++) {
        if ((*parts)->facts)
            (*parts)->facts(facts, report);
    }
}

static struct report on_screen(const struct report *report)
{
    struct report screen = *report;
    screen.width =
        report->width && report->width < MAX_WIDTH ? MAX(report->width, MIN_WIDTH) : MAX_WIDTH;
    return screen;
}

/* The poor measures in full, and then one line for the rest. */
static void add_quality(const struct report *report)
{
    CLEANUP(buffer_deinit) struct buffer good = {0};
    struct report abridged = *report;
    abridged.good_measures = &good;
    add_lines(&abridged, quality_parts);
    if (good.size)
        summary_add_line(report, "Quality", "%s", buffer_string(&good));
}

static void write_summary(const struct report *report)
{
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, report->query);
    struct report screen = on_screen(report);
    screen.findings = &findings;
    /* Two tables share the screen. */
    if (report->query->waits.passed.count && report->is_brief)
        screen.limit = TEXT_ROWS / 2;
    for (const struct summary_part *const *part = service_parts; *part; part++) {
        if ((*part)->table)
            (*part)->table(&screen);
    }
    buffer_append_byte(report->text, '\n');
    add_lines(&screen, service_parts);
    add_quality(&screen);
    add_lines(&screen, warning_parts);
}

static void write_facts(const struct report *report, const struct summary_part *const *parts)
{
    static const struct table_column columns[] = {{"key", NULL, false}, {"value", NULL, false}};
    if (report->format == TABLE_JSON) {
        struct json json = {.text = report->text};
        json_open(&json, NULL, '{');
        add_facts(&(struct facts){.json = &json}, report, parts);
        json_close(&json, '}');
        return;
    }
    struct facts facts = {.table = REPORT_TABLE(report, columns)};
    add_facts(&facts, report, parts);
    table_append_csv(&facts.table, report->text);
    table_deinit(&facts.table);
}

static struct error *show_summary(const struct report *report)
{
    if (report->format == TABLE_TEXT)
        write_summary(report);
    else
        write_facts(report, key_order);
    return NULL;
}

static struct error *show_quality(const struct report *report)
{
    static const struct summary_part *const parts[] = {
        &summary_run,         &summary_missed_events,
        &summary_samples,     &summary_cpu_time,
        &summary_cpu_clock,   &summary_steal_throttle,
        &summary_quality,     &summary_warnings,
        &summary_distortions, NULL,
    };
    struct report screen = on_screen(report);
    if (report->format == TABLE_TEXT)
        add_lines(&screen, parts);
    else
        write_facts(report, parts);
    return NULL;
}

const struct view view_summary = {
    .name = "summary",
    .help = "findings and hot functions (the default)",
    .text_limit = TEXT_ROWS,
    .needs = {FINDINGS_NEEDS, .require = require_samples_or_states, .concurrency = true},
    .show = show_summary,
};

const struct view view_quality = {
    .name = "quality",
    .help = "how far the recording can be trusted",
    .needs = {.other_metrics = true,
              .require = require_samples_or_states,
              .waits = true,
              .skips_tree = true},
    .show = show_quality,
};

void summary_write_lines(struct query *query, struct json *json)
{
    static const struct {
        const char *key;
        const struct summary_part *parts[3];
    } unfiltered[] = {{"run", {&summary_states, &summary_run}},
                      {"missed", {&summary_missed_events}},
                      {"share", {&summary_steal_throttle}},
                      {"distortions", {&summary_distortions}},
                      {"warnings", {&summary_warnings}}};
    for (size_t index = 0; index < COUNT_OF(unfiltered); index++) {
        json_open(json, unfiltered[index].key, '[');
        add_lines(&(struct report){.query = query, .lines = json}, unfiltered[index].parts);
        json_close(json, ']');
    }
    json_open(json, "quality", '[');
    add_quality(&(struct report){.query = query, .lines = json});
    json_close(json, ']');
    for (const struct summary_part *const *part = key_order; *part; part++) {
        if ((*part)->page_terms)
            (*part)->page_terms(query, json);
    }
}

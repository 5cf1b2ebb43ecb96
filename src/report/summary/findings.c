/* The findings, with which the summary opens. */
#include "report/findings/blocking.h"
#include "report/findings/output.h"
#include "report/summary/parts.h"
#include "report/summary/summary.h"

static bool by_unknown_site(const struct wait_item *item, struct wait_group_key *key)
{
    key->first = 0;
    return item->is_unknown;
}

static void say_no_fault(const struct report *report, struct findings *findings)
{
    AUTO_ARRAY wait_list open = blocking_open_waits(findings);
    CLEANUP(wait_groups_deinit)
    struct wait_groups unknown = wait_groups_of(open.items, open.count, by_unknown_site);
    if (unknown.rows.count) {
        size_t threads = blocking_threads_in(findings->waits, unknown.rows.items);
        uint32_t site = unknown.rows.items[0].heaviest->place.function;
        summary_add_line(report, "No fault",
                         "none was found, but %s %s blocked for an unknown cause, %sin %s",
                         blocking_count_threads(findings, threads), threads == 1 ? "is" : "are",
                         threads == 1 ? "" : "such as ",
                         findings_shorten(findings, waits_function(findings->waits, site)->name));
    } else if (sample_table_has_waits(&report->query->table)) {
        summary_add_line(report, "No fault", "none was found in the CPU time or the waits");
    } else {
        summary_add_line(report, "No fault",
                         "none was found; record with -a waits to check locks, I/O and pools too");
    }
}

static void add_table(const struct report *report)
{
    struct findings *findings = report->findings;
    if (!findings_have_fault(findings))
        say_no_fault(report, findings);
    findings_append_text(findings, report->width, true, report->text);
}

static void add_facts(struct facts *facts, const struct report *report)
{
    if (!facts->json)
        return;
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, report->query);
    findings_append_json(&findings, true, facts->json);
}

void summary_write_no_fault(struct query *query, struct findings *findings, struct json *json)
{
    json_open(json, "noFault", '[');
    if (!findings_have_fault(findings))
        say_no_fault(&(struct report){.query = query, .lines = json}, findings);
    json_close(json, ']');
}

const struct summary_part summary_findings = {.table = add_table, .facts = add_facts};

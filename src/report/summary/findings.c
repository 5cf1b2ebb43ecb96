/* The findings, with which the summary opens. */
#include "report/findings/output.h"
#include "report/summary/parts.h"

static void add_table(const struct report *report)
{
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, report->query);
    if (!findings.all.count || findings.all.items[0].kind == FINDING_HOT)
        summary_add_line(
            report, "No fault", "%s",
            sample_table_has_waits(&report->query->table)
                ? "none was found in the CPU time or the waits"
                : "none was found; --analysis waits also looks at locks, I/O and pools");
    findings_append_text(&findings, report->width, true, report->text);
}

static void add_facts(struct facts *facts, const struct report *report)
{
    if (!facts->json)
        return;
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, report->query);
    findings_append_json(&findings, true, facts->json);
}

const struct summary_part summary_findings = {.table = add_table, .facts = add_facts};

/* The findings, with which the summary opens. */
#include "report/findings/findings.h"
#include "report/summary/parts.h"

static void add_lines(const struct report *report)
{
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, report->query);
    array_each (finding, &findings.all)
        summary_add_line(report, finding_kind_key(finding->kind), "%s",
                         buffer_string(&finding->text));
}

static void add_facts(struct facts *facts, const struct report *report)
{
    if (!facts->json)
        return;
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, report->query);
    struct json *json = facts->json;
    json_open(json, "findings", '[');
    array_each (finding, &findings.all) {
        json_open(json, NULL, '{');
        json_string(json, "kind", finding_kind_key(finding->kind));
        json_string(json, "text", buffer_string(&finding->text));
        json_literal(json, "seconds", number_exact_seconds(finding->time).text);
        json_open(json, "functions", '[');
        array_each (function, &finding->functions)
            json_string(json, NULL, report->query->profile.catalog.functions.items[*function].name);
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
}

const struct summary_part summary_findings = {.lines = add_lines, .facts = add_facts};

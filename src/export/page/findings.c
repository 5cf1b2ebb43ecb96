#include "export/page/findings.h"

#include "analysis/user_code.h"
#include "report/findings/findings.h"
#include "report/summary/summary.h"

enum {
    MAX_USER_FUNCTIONS = 8,
};

static void write_evidence(struct page_names *names, const struct evidence *evidence,
                           struct json *json)
{
    json_open(json, "evidence", '{');
    json_string(json, "view", evidence->view);
    json_integer(json, "fn", page_function(names, evidence->function));
    json_integer(json, "thread", page_thread(names, evidence->thread));
    json_integer(json, "from", evidence->times.from);
    json_integer(json, "to", evidence->times.to);
    json_close(json, '}');
}

static void write_finding(struct page_names *names, struct findings *findings,
                          struct finding *finding, struct json *json)
{
    const struct function *functions = names->profile->catalog.functions.items;
    json_open(json, NULL, '{');
    json_string(json, "kind", finding_kind_key(finding->kind));
    json_string(json, "title", finding_kind_title(finding->kind));
    json_boolean(json, "isFault", finding->kind != FINDING_HOT);
    json_integer(json, "text", page_string(names, buffer_string(&finding->text)));
    json_open(json, "functions", '[');
    array_each (function, &finding->functions) {
        json_open(json, NULL, '{');
        json_integer(json, "fn", page_function(names, *function));
        json_integer(json, "name",
                     page_string(names, findings_shorten(findings, functions[*function].name)));
        json_close(json, '}');
    }
    json_close(json, ']');
    write_evidence(names, &finding->evidence, json);
    json_close(json, '}');
}

static void write_user_code(struct page_names *names, struct json *json)
{
    AUTO_ARRAY user_functions rows = user_code_of(names->profile);
    json_open(json, "userCode", '[');
    for (size_t index = 0; index < MIN(rows.count, MAX_USER_FUNCTIONS); index++) {
        const struct user_function *row = &rows.items[index];
        json_open(json, NULL, '{');
        json_integer(json, "fn", page_function(names, row->function));
        json_integer(json, "weight", row->cost.weight);
        json_integer(json, "self", row->self);
        json_integer(json, "mainLeaf", page_function(names, row->main_leaf));
        json_integer(json, "inMainLeaf", user_function_has_note(row) ? row->in_main_leaf : 0);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void page_findings_write(struct page_names *names, struct query *query, struct json *json)
{
    CLEANUP(findings_deinit) struct findings findings;
    findings_init(&findings, query);
    json_open(json, "findings", '[');
    array_each (finding, &findings.all)
        write_finding(names, &findings, finding, json);
    json_close(json, ']');
    summary_write_no_fault(query, &findings, json);
    write_user_code(names, json);
}

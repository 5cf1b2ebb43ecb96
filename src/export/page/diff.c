#include "export/page/diff.h"

#include "export/page.h"
#include "export/page/table.h"
#include "report/diff/diff_text.h"

static int compare_leaves(const void *left, const void *right)
{
    return COMPARE(((const struct diff_leaf *)left)->call, ((const struct diff_leaf *)right)->call);
}

/* Only a change that was found gets a colour, so that the noise does not look like one. */
static void append_calls(const struct diff_tree *tree, struct buffer *tables)
{
    AUTO_ARRAY ARRAY(struct diff_leaf) leaves = {0};
    array_each (leaf, &tree->leaves)
        array_push(&leaves, *leaf);
    array_sort(&leaves, compare_leaves);
    struct page_table table = {
        .name = "calls",
        .columns = {"+parent", "fn", "before", "after", "changedBefore", "changedAfter"}};
    for (size_t number = 0, next = 0; number < tree->calls.count; number++) {
        uint64_t self[DIFF_SIDES] = {0}, changed[DIFF_SIDES] = {0};
        for (; next < leaves.count && leaves.items[next].call == number; next++) {
            const struct diff_leaf *leaf = &leaves.items[next];
            for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
                self[side] += leaf->passes ? leaf->cost[side].weight : 0;
                changed[side] += leaf->is_explained ? leaf->cost[side].weight : 0;
            }
        }
        const struct diff_call *call = &tree->calls.items[number];
        PAGE_ADD(&table, call->parent, call->function, self[DIFF_BEFORE], self[DIFF_AFTER],
                 changed[DIFF_BEFORE], changed[DIFF_AFTER]);
    }
    page_table_finish(&table, tables);
}

struct error *page_of_diff(const struct diff_report *report, struct buffer *page)
{
    const struct diff *diff = &report->comparison->diff;
    CLEANUP(buffer_deinit) struct buffer facts = {0};
    CLEANUP(buffer_deinit) struct buffer tables = {0};
    CLEANUP(buffer_deinit) struct buffer verdict = {0};
    struct json json = {.text = &facts};
    json_open_row(&json, NULL);
    diff_report_append_json(report, &json);
    diff_text_append_verdict(report, &verdict);
    buffer_append_byte(&verdict, '\0');
    json_string(&json, "sentences", (const char *)verdict.bytes);
    json_open(&json, "functions", '[');
    array_each (function, &diff->match.functions) {
        json_open(&json, NULL, '[');
        json_string(&json, NULL, function->name);
        json_string(&json, NULL, function->module->name);
        json_close(&json, ']');
    }
    json_close(&json, ']');
    json_close(&json, '}');
    append_calls(&diff->tree, &tables);
    return page_append(page, &facts, &tables);
}

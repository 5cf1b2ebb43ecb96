/* The reports top-down and callstacks: stacks from their outer end, and from their inner. */
#include "vtune/reports.h"

/* A call in which samples end, with what it is sorted by. */
struct ending {
    struct cost of_function;
    struct cost own;
    const struct function *function;
    uint32_t call;
};

typedef ARRAY(struct ending) endings;

static void add_detail_columns(struct sheet *sheet)
{
    for (const enum trait *trait = grouping_of_functions()->details; *trait; trait++)
        trait_add_column(sheet, *trait);
}

/* Adds a row with the call's name in that column, and its details in the last ones. */
static struct sheet_cell *add_call(const struct dataset *dataset, struct sheet *sheet,
                                   uint32_t call, size_t column, bool follows_gap)
{
    const enum trait *details = grouping_of_functions()->details;
    size_t count = 0;
    while (details[count])
        count++;
    struct sheet_cell *cells = sheet_add_row(sheet, follows_gap);
    cells[column] = trait_of_call(dataset, call, TRAIT_FUNCTION, sheet);
    for (size_t index = 0; index < count; index++)
        cells[sheet->columns.count - count + index] =
            trait_of_call(dataset, call, details[index], sheet);
    return cells;
}

struct error *report_top_down(const struct report *report)
{
    const struct dataset *dataset = report->dataset;
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    sheet_add_column(&sheet, SHEET_TEXT, "Function Stack")->is_key = true;
    array_each (measure, &dataset->measures) {
        report_add_measure(report, &sheet, measure, ":Total", true);
        report_add_measure(report, &sheet, measure, ":Self", false);
    }
    add_detail_columns(&sheet);
    AUTO_ARRAY call_rows calls = call_tree_costliest(&dataset->tree, report->limit - 1);
    add_call(dataset, &sheet, 0, 0, false);
    array_each (row, &calls)
        add_call(dataset, &sheet, row->call, 0, false)->depth = row->depth + 1;
    for (size_t index = 0; index < 2 * dataset->measures.count; index++) {
        AUTO_FREE double *amounts = dataset_by_call(dataset, index / 2, index % 2 == 0);
        for (size_t row = 0; row <= calls.count; row++)
            sheet.rows.items[row].cells[1 + index].number =
                report_number(&sheet.columns.items[1 + index], &dataset->measures.items[index / 2],
                              amounts[row ? calls.items[row - 1].call : 0]);
    }
    return report_finish(report, &sheet);
}

static int compare_endings(const void *left, const void *right)
{
    const struct ending *one = left;
    const struct ending *other = right;
    return cost_compare(one->of_function, other->of_function)
               ?: function_compare(one->function, other->function)
               ?: cost_compare(one->own, other->own) ?: COMPARE(one->call, other->call);
}

static endings find_endings(const struct dataset *dataset)
{
    const struct catalog *catalog = &dataset->input->profile.catalog;
    AUTO_FREE struct cost *sums = heap_allocate(catalog->functions.count, sizeof(*sums));
    array_each (call, &dataset->tree.calls)
        cost_add(&sums[call->function], call->self);
    endings all = {0};
    array_each (call, &dataset->tree.calls) {
        if (!cost_is_zero(call->self))
            array_push(&all, (struct ending){sums[call->function], call->self,
                                             &catalog->functions.items[call->function],
                                             (uint32_t)(call - dataset->tree.calls.items)});
    }
    array_sort(&all, compare_endings);
    return all;
}

/* The cells that the amounts ending in a call go to; NULL where the limit leaves them out. */
struct emitters {
    struct sheet_cell *of_function;
    struct sheet_cell *of_stack;
};

/* Returns its first row, which is that of the nearest caller. */
static struct sheet_cell *add_stack(const struct dataset *dataset, struct sheet *sheet,
                                    uint32_t leaf, bool follows_gap)
{
    const struct call *calls = dataset->tree.calls.items;
    uint32_t caller = calls[leaf].parent;
    struct sheet_cell *first = add_call(dataset, sheet, caller, 1, follows_gap);
    if (!caller)
        first[1].text = "[No caller]";
    while ((caller = calls[caller].parent))
        add_call(dataset, sheet, caller, 1, false);
    return first;
}

static void add_stacks(const struct report *report, struct sheet *sheet, struct emitters *emitters)
{
    AUTO_ARRAY endings all = find_endings(report->dataset);
    struct sheet_cell *of_function = NULL;
    size_t functions = 0;
    size_t stacks = 0;
    array_each (ending, &all) {
        if (ending == all.items || ending[-1].function != ending->function) {
            if (functions++ == report->limit)
                return;
            of_function = add_call(report->dataset, sheet, ending->call, 0, true);
            stacks = 0;
        }
        emitters[ending->call].of_function = of_function;
        if (stacks++ < report->limit)
            emitters[ending->call].of_stack =
                add_stack(report->dataset, sheet, ending->call, stacks > 1);
    }
}

struct error *report_callstacks(const struct report *report)
{
    const struct dataset *dataset = report->dataset;
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    sheet_add_column(&sheet, SHEET_TEXT, "Function")->is_key = true;
    sheet_add_column(&sheet, SHEET_TEXT, "Function Stack")->is_key = true;
    size_t first_measure = sheet.columns.count;
    array_each (measure, &dataset->measures)
        report_add_measure(report, &sheet, measure, "", false);
    add_detail_columns(&sheet);
    AUTO_FREE struct emitters *emitters =
        heap_allocate(dataset->tree.calls.count, sizeof(*emitters));
    add_stacks(report, &sheet, emitters);
    array_each (fact, &dataset->facts) {
        size_t column = first_measure + fact->measure;
        double number = report_number(&sheet.columns.items[column],
                                      &dataset->measures.items[fact->measure], fact->amount);
        if (emitters[fact->call].of_function)
            emitters[fact->call].of_function[column].number += number;
        if (emitters[fact->call].of_stack)
            emitters[fact->call].of_stack[column].number += number;
    }
    return report_finish(report, &sheet);
}

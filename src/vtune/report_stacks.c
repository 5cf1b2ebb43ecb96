/* The reports top-down and callstacks: stacks from their outer end, and from their inner. */
#include "analysis/ranking.h"
#include "vtune/reports.h"

/* A call in which samples end, with what it is sorted by. */
struct leaf {
    struct cost of_function;
    struct cost own;
    const struct function *function;
    uint32_t call;
};

typedef ARRAY(struct leaf) leaves;

static void add_detail_columns(struct columns *columns)
{
    for (const enum field *field = grouping_of_functions()->details; *field; field++)
        columns_add(columns, COLUMN_TEXT, "%s", field_title(*field));
}

static void add_details(const struct dataset *dataset, struct table *table, uint32_t call)
{
    for (const enum field *field = grouping_of_functions()->details; *field; field++)
        field_add_cell(table, dataset, &(struct measurement){.call = call}, *field);
}

static void add_name(const struct dataset *dataset, struct table *table, uint32_t call)
{
    field_add_cell(table, dataset, &(struct measurement){.call = call}, FIELD_FUNCTION);
}

/* `amounts` has an array by call for each of the columns after the name. */
static void add_tree_row(const struct dataset *dataset, struct columns *columns,
                         double *const *amounts, uint32_t call, uint32_t depth)
{
    add_name(dataset, &columns->table, call);
    table_indent_cell(&columns->table, depth);
    for (size_t index = 0; index < 2 * dataset->measures.count; index++)
        columns_add_number(columns, vtune_measure_number(columns->kinds.items[1 + index],
                                                         &dataset->measures.items[index / 2],
                                                         amounts[index][call]));
    add_details(dataset, &columns->table, call);
}

struct error *vtune_report_top_down(const struct vtune_request *request)
{
    const struct dataset *dataset = request->dataset;
    CLEANUP(columns_deinit) struct columns columns = columns_create(request->delimiter);
    AUTO_ARRAY ARRAY(double *) amounts = {0};
    columns_add(&columns, COLUMN_KEY, "Function Stack");
    for (size_t index = 0; index < dataset->measures.count; index++) {
        const struct measure *measure = &dataset->measures.items[index];
        columns_add(&columns, vtune_measure_kind(request, measure, true), "%s:Total",
                    measure->title);
        columns_add(&columns, vtune_measure_kind(request, measure, false), "%s:Self",
                    measure->title);
        array_push(&amounts, dataset_by_call(dataset, index, true));
        array_push(&amounts, dataset_by_call(dataset, index, false));
    }
    add_detail_columns(&columns);
    AUTO_ARRAY call_rows calls = call_tree_costliest(dataset_tree(dataset), request->limit - 1);
    add_tree_row(dataset, &columns, amounts.items, 0, 0);
    array_each (row, &calls)
        add_tree_row(dataset, &columns, amounts.items, row->call, row->depth + 1);
    array_each (by_call, &amounts)
        free(*by_call);
    return columns_finish(&columns, request->line, request->text);
}

static int compare_leaves(const void *left, const void *right)
{
    const struct leaf *one = left;
    const struct leaf *other = right;
    return cost_compare(one->of_function, other->of_function) ?: function_compare(one->function, other->function)
           ?: cost_compare(one->own, other->own) ?: COMPARE(one->call, other->call);
}

static leaves find_leaves(const struct profile *profile)
{
    const struct catalog *catalog = &profile->catalog;
    AUTO_FREE struct cost *sums = ranking_self_by_function(profile);
    leaves all = {0};
    array_each (call, &profile->tree.calls) {
        struct cost self = call_tree_self(&profile->tree, call);
        if (!cost_is_zero(self))
            array_push(&all, (struct leaf){sums[call->function], self,
                                           &catalog->functions.items[call->function],
                                           (uint32_t)(call - profile->tree.calls.items)});
    }
    array_sort(&all, compare_leaves);
    return all;
}

enum {
    FIRST_MEASURE = 2, /* of callstacks, after the function and its stack */
};

/* `numbers` has one for each measure, or is NULL for zeros. */
static void end_stack_row(const struct dataset *dataset, struct columns *columns,
                          const double *numbers, uint32_t call)
{
    for (size_t index = 0; index < dataset->measures.count; index++)
        columns_add_number(columns, numbers ? numbers[index] : 0);
    add_details(dataset, &columns->table, call);
}

/* A row for each caller, the nearest first. That one has the stack's numbers. */
static void add_stack(const struct dataset *dataset, struct columns *columns, uint32_t leaf,
                      const double *numbers, bool follows_gap)
{
    const struct call *calls = dataset_tree(dataset)->calls.items;
    uint32_t caller = calls[leaf].parent;
    do {
        table_add_text(&columns->table, "");
        if (numbers && follows_gap)
            table_separate_row(&columns->table);
        if (caller)
            add_name(dataset, &columns->table, caller);
        else
            table_add_text(&columns->table, "[No caller]");
        end_stack_row(dataset, columns, numbers, caller);
        numbers = NULL;
    } while ((caller = calls[caller].parent));
}

static void add_stacks(const struct vtune_request *request, struct columns *columns)
{
    const struct dataset *dataset = request->dataset;
    const struct profile *profile = &dataset->query->profile;
    const struct call *calls = profile->tree.calls.items;
    size_t width = dataset->measures.count;
    AUTO_FREE double *by_function =
        heap_allocate(profile->catalog.functions.count, width * sizeof(double));
    AUTO_FREE double *by_call = heap_allocate(profile->tree.calls.count, width * sizeof(double));
    array_each (next, &dataset->measurements) {
        double number = vtune_measure_number(columns->kinds.items[FIRST_MEASURE + next->measure],
                                             &dataset->measures.items[next->measure], next->amount);
        by_function[calls[next->call].function * width + next->measure] += number;
        by_call[next->call * width + next->measure] += number;
    }

    AUTO_ARRAY leaves all = find_leaves(profile);
    size_t functions = 0;
    size_t stacks = 0;
    array_each (leaf, &all) {
        if (leaf == all.items || leaf[-1].function != leaf->function) {
            if (functions++ == request->limit)
                return;
            add_name(dataset, &columns->table, leaf->call);
            table_separate_row(&columns->table);
            table_add_text(&columns->table, "");
            end_stack_row(dataset, columns, &by_function[calls[leaf->call].function * width],
                          leaf->call);
            stacks = 0;
        }
        if (stacks++ < request->limit)
            add_stack(dataset, columns, leaf->call, &by_call[leaf->call * width], stacks > 1);
    }
}

struct error *vtune_report_callstacks(const struct vtune_request *request)
{
    CLEANUP(columns_deinit) struct columns columns = columns_create(request->delimiter);
    columns_add(&columns, COLUMN_KEY, "Function");
    columns_add(&columns, COLUMN_KEY, "Function Stack");
    array_each (measure, &request->dataset->measures)
        columns_add(&columns, vtune_measure_kind(request, measure, false), "%s", measure->title);
    add_detail_columns(&columns);
    add_stacks(request, &columns);
    return columns_finish(&columns, request->line, request->text);
}

/* The report gprof-cc: for each function an entry of its callers, itself and its callees. */
#include <inttypes.h>

#include "os/os.h"
#include "vtune/reports.h"

enum {
    COLUMN_INDEX,
    COLUMN_SHARE,
    COLUMN_SELF,
    COLUMN_CHILDREN,
    COLUMN_NAME,
    COLUMN_LINK,
};

/* A function; or, with a caller, the part of it that this one called. */
struct part {
    const struct function *function;
    const struct function *caller;
    uint64_t self;
    uint64_t total;
    uint32_t owner; /* the index of the entry that shows it */
};

typedef ARRAY(struct part) parts;

struct graph {
    const struct function *functions; /* the catalog's */
    uint32_t *indexes;                /* by function, from 1 */
    uint64_t total;
    struct sheet sheet;
};

static int compare_parts(const void *left, const void *right)
{
    const struct part *one = left;
    const struct part *other = right;
    return COMPARE(one->owner, other->owner) ?: COMPARE(other->total, one->total)
               ?: function_compare(one->function, other->function)
               ?: function_compare(one->caller, other->caller);
}

/* A sample counts once for a part, however often its stack repeats it. */
static parts sum_parts(const struct call_tree *tree, const struct function *functions,
                       bool by_caller)
{
    CLEANUP(map_deinit) struct map places = {0};
    AUTO_FREE uint32_t *keys = heap_allocate(tree->calls.count, sizeof(*keys));
    parts all = {0};
    array_reserve(&all, 1);
    for (size_t number = 1; number < tree->calls.count; number++) {
        const struct call *call = &tree->calls.items[number];
        uint32_t caller = by_caller ? tree->calls.items[call->parent].function : FUNCTION_ROOT;
        if (!map_get(&places, call->function, caller)) {
            array_push(&all,
                       (struct part){&functions[call->function], .caller = &functions[caller]});
            map_put(&places, call->function, caller, all.count);
        }
        keys[number] = (uint32_t)map_get(&places, call->function, caller) - 1;
        all.items[keys[number]].self += call->self.weight;
    }
    AUTO_FREE struct cost *totals = call_tree_totals(tree, keys, all.count + 1);
    size_t kept = 0;
    for (size_t index = 0; index < all.count; index++) {
        all.items[index].total = totals[index].weight;
        if (totals[index].weight)
            all.items[kept++] = all.items[index];
    }
    all.count = kept;
    array_sort(&all, compare_parts);
    return all;
}

static uint32_t index_of(const struct graph *graph, const struct function *function)
{
    return graph->indexes[function - graph->functions];
}

static struct sheet_cell *add_line(struct graph *graph, const struct part *part,
                                   const struct function *named, bool follows_gap)
{
    struct sheet_cell *cells = sheet_add_row(&graph->sheet, follows_gap);
    cells[COLUMN_SHARE].text = "";
    cells[COLUMN_SELF].number = (double)part->self / SECOND;
    cells[COLUMN_CHILDREN].number = (double)(part->total - part->self) / SECOND;
    cells[COLUMN_NAME] = (struct sheet_cell){named->name, .depth = part->owner ? 2 : 0};
    cells[COLUMN_LINK].text = sheet_format(&graph->sheet, "[%" PRIu32 "]", index_of(graph, named));
    return cells;
}

/* The calls in the order of the entries that show them, without those from the root. */
static parts calls_by(const struct graph *graph, const parts *calls, bool by_caller)
{
    parts sorted = {0};
    array_each (call, calls) {
        struct part part = *call;
        part.owner = index_of(graph, by_caller ? call->caller : call->function);
        if (index_of(graph, call->caller))
            array_push(&sorted, part);
    }
    array_sort(&sorted, compare_parts);
    return sorted;
}

static void add_entries(struct graph *graph, const parts *entries, const parts *calls)
{
    AUTO_ARRAY parts callers = calls_by(graph, calls, false);
    AUTO_ARRAY parts callees = calls_by(graph, calls, true);
    size_t above = 0;
    size_t below = 0;
    array_each (entry, entries) {
        uint32_t index = index_of(graph, entry->function);
        bool is_first = true;
        for (; above < callers.count && callers.items[above].owner == index;
             above++, is_first = false)
            add_line(graph, &callers.items[above], callers.items[above].caller, is_first);
        struct sheet_cell *cells = add_line(graph, entry, entry->function, is_first);
        cells[COLUMN_INDEX] = cells[COLUMN_LINK];
        cells[COLUMN_SHARE] =
            (struct sheet_cell){.number = 100.0 * (double)entry->total / (double)graph->total};
        for (; below < callees.count && callees.items[below].owner == index; below++)
            add_line(graph, &callees.items[below], callees.items[below].function, false);
    }
}

static int compare_names(const void *left, const void *right)
{
    return function_compare(((const struct part *)left)->function,
                            ((const struct part *)right)->function);
}

static void append_index(const struct graph *graph, parts *entries, struct buffer *text)
{
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    sheet_add_column(&sheet, SHEET_TEXT, "Index");
    sheet_add_column(&sheet, SHEET_TEXT, "Function");
    array_sort(entries, compare_names);
    array_each (entry, entries) {
        struct sheet_cell *cells = sheet_add_row(&sheet, false);
        cells[0].text = sheet_format(&sheet, "[%" PRIu32 "]", index_of(graph, entry->function));
        cells[1].text = entry->function->name;
    }
    buffer_append_text(text, " \nIndex by function name\n\n");
    sheet_append(&sheet, NULL, "", text);
}

struct error *report_gprof(const struct report *report)
{
    const struct call_tree *tree = &report->dataset->tree;
    const struct catalog *catalog = &report->dataset->input->profile.catalog;
    AUTO_FREE uint32_t *indexes = heap_allocate(catalog->functions.count, sizeof(*indexes));
    struct graph graph = {catalog->functions.items, indexes,
                          .total = tree->calls.items[0].total.weight};
    if (!graph.total)
        return error_add(error_new("%s holds no CPU samples", report->dataset->input->path),
                         "-report top-down shows its waits");
    AUTO_ARRAY parts entries = sum_parts(tree, graph.functions, false);
    AUTO_ARRAY parts calls = sum_parts(tree, graph.functions, true);
    for (uint32_t index = 0; index < entries.count; index++)
        indexes[entries.items[index].function - graph.functions] = index + 1;
    entries.count = MIN(entries.count, report->limit);

    sheet_add_column(&graph.sheet, SHEET_TEXT, "Index")->is_key = true;
    sheet_add_column(&graph.sheet, SHEET_DECIMAL, "%% CPU Time:Total");
    sheet_add_column(&graph.sheet, SHEET_DECIMAL, "CPU Time:Self");
    sheet_add_column(&graph.sheet, SHEET_DECIMAL, "CPU Time:Children");
    sheet_add_column(&graph.sheet, SHEET_TEXT, "Name")->is_key = true;
    sheet_add_column(&graph.sheet, SHEET_TEXT, "Index")->is_key = true;
    add_entries(&graph, &entries, &calls);
    struct error *error = report_finish(report, &graph.sheet);
    if (!error && !report->delimiter && !report_asks_about(report->line, VTUNE_COLUMN))
        append_index(&graph, &entries, report->text);
    sheet_deinit(&graph.sheet);
    return error;
}

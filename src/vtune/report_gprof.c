/* The report gprof-cc: for each function an entry of its callers, itself and its callees. */
#include <inttypes.h>

#include "analysis/call_graph.h"
#include "analysis/ranking.h"
#include "vtune/reports.h"

struct writer {
    const struct profile *profile;
    uint32_t *indexes; /* of the entries, from 1, by function */
    struct columns columns;
};

/* Unlike our own views, this breaks no tie by the number of samples. */
static int compare_entries(const void *left, const void *right)
{
    const struct function_row *one = left;
    const struct function_row *other = right;
    return COMPARE(other->total.weight, one->total.weight)
               ?: function_compare(one->function, other->function);
}

static int compare_neighbours(const void *left, const void *right)
{
    const struct call_path *one = left;
    const struct call_path *other = right;
    return COMPARE(one->function, other->function) ?: COMPARE(other->cost.weight, one->cost.weight) ?: function_compare(one->steps[0], other->steps[0]);
}

static int compare_names(const void *left, const void *right)
{
    return function_compare(((const struct function_row *)left)->function,
                            ((const struct function_row *)right)->function);
}

static void add_index(const struct writer *writer, struct table *table,
                      const struct function *function)
{
    char text[16];
    snprintf(text, sizeof(text), "[%" PRIu32 "]",
             writer->indexes[function - writer->profile->catalog.functions.items]);
    table_add_text(table, text);
}

/* The cells after a line's index and share. */
static void end_line(struct writer *writer, uint64_t self, uint64_t total,
                     const struct function *function, uint32_t indent)
{
    struct table *table = &writer->columns.table;
    columns_add_number(&writer->columns, (double)self / SECOND);
    columns_add_number(&writer->columns, (double)(total - self) / SECOND);
    table_add_text(table, function->name);
    table_indent_cell(table, indent);
    add_index(writer, table, function);
}

/* Returns whether it added any. */
static bool add_neighbours(struct writer *writer, const call_paths *all, uint32_t function,
                           bool begins_entry)
{
    struct table *table = &writer->columns.table;
    size_t count;
    const struct call_path *paths = call_paths_of(all, function, &count);
    size_t index = 0;
    for (; index < count && paths[index].cost.weight; index++) {
        table_add_text(table, "");
        table_add_text(table, "");
        end_line(writer, paths[index].self, paths[index].cost.weight, paths[index].steps[0], 2);
        if (begins_entry && !index)
            table_separate_row(table);
    }
    return index;
}

static void add_entries(struct writer *writer, const function_rows *entries)
{
    AUTO_ARRAY call_paths callers = call_graph_neighbours(writer->profile, CALL_TO_CALLERS);
    AUTO_ARRAY call_paths callees = call_graph_neighbours(writer->profile, CALL_TO_CALLEES);
    array_sort(&callers, compare_neighbours);
    array_sort(&callees, compare_neighbours);
    array_each (entry, entries) {
        bool has_callers = add_neighbours(writer, &callers, entry->number, true);
        add_index(writer, &writer->columns.table, entry->function);
        columns_add_number(&writer->columns, 100.0 * (double)entry->total.weight /
                                                 (double)writer->profile->total.weight);
        end_line(writer, entry->self.weight, entry->total.weight, entry->function, 0);
        if (!has_callers)
            table_separate_row(&writer->columns.table);
        add_neighbours(writer, &callees, entry->number, false);
    }
}

static void append_index(const struct writer *writer, function_rows *entries, struct buffer *text)
{
    CLEANUP(columns_deinit) struct columns columns = columns_create(NULL);
    columns_add(&columns, COLUMN_TEXT, "Index");
    columns_add(&columns, COLUMN_TEXT, "Function");
    array_sort(entries, compare_names);
    array_each (entry, entries) {
        add_index(writer, &columns.table, entry->function);
        table_add_text(&columns.table, entry->function->name);
    }
    buffer_append_text(text, " \nIndex by function name\n\n");
    columns_append(&columns, text);
}

struct error *vtune_report_gprof(const struct vtune_request *request)
{
    const struct profile *profile = &request->dataset->query->profile;
    if (!profile->total.weight)
        return error_add(error_new("%s holds no CPU samples", profile->table->path),
                         "-report top-down shows its waits");
    AUTO_ARRAY function_rows entries = ranking_of_functions(profile);
    array_sort(&entries, compare_entries);
    AUTO_FREE uint32_t *indexes = heap_allocate(profile->catalog.functions.count, sizeof(*indexes));
    uint32_t count = 0;
    for (; count < entries.count && entries.items[count].total.weight; count++)
        indexes[entries.items[count].number] = count + 1;
    entries.count = MIN(count, request->limit);

    struct writer writer = {profile, indexes, columns_create(request->delimiter)};
    columns_add(&writer.columns, COLUMN_KEY, "Index");
    columns_add(&writer.columns, COLUMN_DECIMAL, "%% CPU Time:Total");
    columns_add(&writer.columns, COLUMN_DECIMAL, "CPU Time:Self");
    columns_add(&writer.columns, COLUMN_DECIMAL, "CPU Time:Children");
    columns_add(&writer.columns, COLUMN_KEY, "Name");
    columns_add(&writer.columns, COLUMN_KEY, "Index");
    add_entries(&writer, &entries);
    struct error *error = columns_finish(&writer.columns, request->line, request->text);
    if (!error && !request->delimiter && !vtune_line_asks_about(request->line, VTUNE_COLUMN))
        append_index(&writer, &entries, request->text);
    columns_deinit(&writer.columns);
    return error;
}

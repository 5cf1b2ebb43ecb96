#include "vtune/columns.h"

#include <string.h>

#include "base/glob.h"
#include "base/text.h"

struct columns columns_create(const char *delimiter)
{
    return (struct columns){.table = {.has_rule = true, .delimiter = delimiter}};
}

void columns_deinit(struct columns *columns)
{
    table_deinit(&columns->table);
    array_deinit(&columns->headings);
    array_deinit(&columns->kinds);
}

void columns_add(struct columns *columns, enum column_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = heap_format_list(format, arguments);
    va_end(arguments);
    const char *title = arena_copy(&columns->table.storage, text, strlen(text));
    array_push(&columns->headings, (struct table_column){title, title, false});
    array_push(&columns->kinds, kind);
    columns->table.columns = columns->headings.items;
    columns->table.column_count = columns->headings.count;
}

struct number columns_spell(double number, enum column_kind kind, bool is_csv)
{
    if (kind == COLUMN_COUNT)
        return !is_csv && number < 0x1p63 ? number_count((uint64_t)(number + 0.5))
                                          : number_ratio(number, 0);
    const char *unit = is_csv                   ? ""
                       : kind == COLUMN_SECONDS ? "s"
                       : kind == COLUMN_PERCENT ? "%"
                                                : "";
    struct number spelled;
    if (number == 0)
        snprintf(spelled.text, sizeof(spelled.text), "%s%s", *unit == 's' ? "0" : "0.0", unit);
    else
        snprintf(spelled.text, sizeof(spelled.text), "%.*f%s",
                 is_csv                   ? 6
                 : kind == COLUMN_PERCENT ? 1
                                          : 3,
                 number, unit);
    return spelled;
}

void columns_add_number(struct columns *columns, double number)
{
    struct table *table = &columns->table;
    enum column_kind kind = columns->kinds.items[table->cells.count % table->column_count];
    table_add_quantity(table, columns_spell(number, kind, table->delimiter).text, number);
}

static bool is_quantity(const struct columns *columns, size_t column)
{
    return columns->kinds.items[column] >= COLUMN_SECONDS;
}

/* A measure in a flat report also goes by its title with ":Self" after it. */
static bool has_title(const struct columns *columns, size_t column, const char *pattern)
{
    const char *title = columns->headings.items[column].title;
    AUTO_FREE char *longer = heap_format("%s:Self", title);
    bool is_own = is_quantity(columns, column) && !strstr(title, ":Total");
    return glob_matches(pattern, title, true) || (is_own && glob_matches(pattern, longer, true));
}

static struct error *no_such_column(const struct columns *columns, const char *flag,
                                    const char *name)
{
    CLEANUP(buffer_deinit) struct buffer list = {0};
    array_each (heading, &columns->headings)
        buffer_format(&list, "%s%s", list.size ? ", " : "", heading->title);
    return error_add(error_usage("%s %s names no column of this report", flag, name), "it has %s",
                     buffer_string(&list));
}

void columns_sort_by(struct columns *columns, size_t column)
{
    AUTO_ARRAY table_sort_keys keys = {0};
    array_push(&keys, (struct table_sort_key){column, true});
    for (size_t index = 0; index < columns->kinds.count; index++)
        array_push(&keys, (struct table_sort_key){index, is_quantity(columns, index)});
    table_sort(&columns->table, &keys);
}

/* By its whole title, or else by the end of it, as an event's name is. */
static struct error *add_key(const struct columns *columns, const struct option_use *option,
                             const char *name, table_sort_keys *keys)
{
    AUTO_FREE char *ending = heap_format("*:%s", name);
    for (size_t index = 0; index < columns->headings.count; index++) {
        if (has_title(columns, index, name) || has_title(columns, index, ending)) {
            array_push(keys, (struct table_sort_key){index, option->id == VTUNE_SORT_DESC});
            return NULL;
        }
    }
    return no_such_column(columns, option->flag, name);
}

static struct error *read_keys(const struct columns *columns, const struct vtune_line *line,
                               table_sort_keys *keys)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    array_each (option, &line->options) {
        AUTO_ARRAY vtune_words names = {0};
        if ((option->id == VTUNE_SORT_ASC || option->id == VTUNE_SORT_DESC) &&
            strcmp(option->value, "?") != 0)
            vtune_split(option->value, &arena, &names);
        array_each (name, &names)
            TRY(add_key(columns, option, *name, keys));
    }
    return NULL;
}

struct error *columns_sort(struct columns *columns, const struct vtune_line *line)
{
    AUTO_ARRAY table_sort_keys keys = {0};
    TRY(read_keys(columns, line, &keys));
    table_sort(&columns->table, &keys);
    return NULL;
}

struct error *columns_sorted_quantity(const struct columns *columns, const struct vtune_line *line,
                                      size_t *column)
{
    AUTO_ARRAY table_sort_keys keys = {0};
    TRY(read_keys(columns, line, &keys));
    if (keys.count && is_quantity(columns, keys.items[0].column))
        *column = keys.items[0].column;
    return NULL;
}

static struct error *choose_columns(struct columns *columns, const struct vtune_line *line)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    AUTO_ARRAY vtune_words names = {0};
    array_each (option, &line->options)
        vtune_split(option->id == VTUNE_COLUMN ? option->value : "", &arena, &names);
    AUTO_FREE bool *is_chosen = heap_allocate(columns->headings.count, sizeof(*is_chosen));
    array_each (name, &names) {
        AUTO_FREE char *pattern = heap_format("*%s*", *name);
        bool is_found = false;
        for (size_t index = 0; index < columns->headings.count; index++) {
            if (has_title(columns, index, pattern))
                is_found = is_chosen[index] = true;
        }
        if (!is_found)
            return no_such_column(columns, "-column", *name);
    }
    for (size_t index = 0; names.count && index < columns->headings.count; index++) {
        if (!is_chosen[index] && columns->kinds.items[index] != COLUMN_KEY)
            columns->headings.items[index] = (struct table_column){0};
    }
    return NULL;
}

void columns_append(const struct columns *columns, struct buffer *text)
{
    (columns->table.delimiter ? table_append_csv : table_append_text)(&columns->table, text);
}

struct error *columns_finish(struct columns *columns, const struct vtune_line *line,
                             struct buffer *text)
{
    if (vtune_line_asks_about(line, VTUNE_COLUMN) || vtune_line_asks_about(line, VTUNE_SORT_ASC) ||
        vtune_line_asks_about(line, VTUNE_SORT_DESC)) {
        array_each (heading, &columns->headings) {
            text_append_visible(text, heading->title);
            buffer_append_byte(text, '\n');
        }
        return NULL;
    }
    TRY(choose_columns(columns, line));
    columns_append(columns, text);
    return NULL;
}

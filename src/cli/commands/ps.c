/* stackout ps: lists the processes that can be profiled. */
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/table_output.h"
#include "os/os.h"
#include "process/inventory.h"
#include "runtime/runtime_type.h"

static const struct option_definition definitions[] = {
    {0, 0, "format", "FORMAT", "text (the default), csv or json", false},
};

static const struct command_syntax syntax = {
    .introduction = "Usage: stackout ps [--format FORMAT]\n\n"
                    "Lists the processes that can be profiled.\n",
    .options = definitions,
    .option_count = COUNT_OF(definitions),
};

static const struct table_column columns[] = {
    {"pid", "PID", false},        {"name", "Name", false},       {"account", "Account", false},
    {"bits", "Bits", false},      {"runtime", "Runtime", false}, {"service", "Service", false},
    {"command", "Command", true},
};

static const struct table_column windows_columns[] = {
    {"pid", "PID", false},         {"name", "Name", false}, {"account", "Account", false},
    {"session", "Session", false}, {"bits", "Bits", false}, {"runtime", "Runtime", false},
    {"service", "Service", true},  {"pool", "Pool", false}, {"command", "Command", true},
};

static void add_row(struct table *table, const struct inventory_entry *entry)
{
    table_add_integer(table, entry->pid);
    table_add_text(table, entry->name);
    table_add_text(table, entry->account);
    if (inventory_has_windows_facts)
        table_add_integer(table, entry->session);
    if (entry->bits)
        table_add_integer(table, entry->bits);
    else
        table_add_text(table, NULL);
    table_add_text(table, entry->runtime);
    table_add_text(table, entry->service);
    if (inventory_has_windows_facts)
        table_add_text(table, entry->pool);
    table_add_text(table, entry->command);
}

struct error *command_ps(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line;
    TRY(options_parse(&syntax, argc, argv, &line));
    if (line.operands.count || (line.after_dashes && *line.after_dashes))
        return error_usage("ps takes no arguments");
    enum table_format format = TABLE_TEXT;
    array_each (option, &line.options)
        TRY(table_parse_format(option, &format));

    AUTO_ARRAY signature_list signatures = {0};
    runtime_list_signatures(inventory_has_windows_facts, &signatures);
    CLEANUP(inventory_deinit) struct inventory inventory;
    TRY(inventory_take(&inventory, &signatures));
    CLEANUP(table_deinit)
    struct table table = {
        .columns = columns, .column_count = COUNT_OF(columns), .width = os_terminal_width(stdout)};
    if (inventory_has_windows_facts) {
        table.columns = windows_columns;
        table.column_count = COUNT_OF(windows_columns);
    }
    array_each (entry, &inventory.entries)
        add_row(&table, entry);
    TRY(table_print(&table, format, "processes"));
    fflush(stdout);
    if (inventory.refused)
        console_note("%zu of these need more privilege to look into or to profile",
                     inventory.refused);
    return NULL;
}

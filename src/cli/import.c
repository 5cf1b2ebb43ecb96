/* stackout import: turns an ETW trace into a recording, and prints its summary. */
#include "collect/import/import.h"

#include <string.h>

#include "base/glob.h"
#include "cli/commands.h"
#include "cli/console.h"
#include "cli/recording_path.h"
#include "cli/summary.h"
#include "cli/symbol_options.h"
#include "os/os.h"
#include "os/standard_input.h"
#include "symbol/pe/store_path.h"

enum {
    OPTION_OUTPUT,
    OPTION_FORCE,
};

static const struct option_definition definitions[] = {
    {OPTION_OUTPUT, 'o', "output", "FILE", "where to write (default TRACE.stackout, here)", false},
    {OPTION_FORCE, 0, "force", NULL, "replace FILE if it exists", false},
    SYMBOL_OPTION_DEFINITIONS,
};

static const struct command_syntax syntax = {
    .introduction = "Usage: stackout import TRACE.etl[.zip] [OPTIONS]\n\n"
                    "Turns the samples and waits of a trace from WPR, xperf or PerfView into a\n"
                    "recording. With - it reads standard input.\n",
    .options = definitions,
    .option_count = COUNT_OF(definitions),
    .examples = "Examples:\n"
                "  stackout import PerfViewData.etl.zip -o shop.stackout\n"
                "  stackout report shop.stackout --process w3wp.exe\n",
};

static char *default_path(const char *trace)
{
    static const char *const endings[] = {"?*.zip", "?*.etl"};
    AUTO_FREE char *stem =
        heap_string(standard_input_is_named(trace) ? "trace" : store_path_name(trace));
    for (size_t index = 0; index < COUNT_OF(endings); index++) {
        if (glob_matches(endings[index], stem, true))
            *strrchr(stem, '.') = '\0';
    }
    return heap_format("%s.stackout", stem);
}

struct error *command_import(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line = {0};
    CLEANUP(symbol_options_deinit) struct symbol_options symbols = {0};
    struct import_options options = {0};
    TRY(options_parse(&syntax, argc, argv, &line));
    array_each (option, &line.options) {
        options.replace |= option->id == OPTION_FORCE;
        TRY(option->id == OPTION_OUTPUT ? recording_path_read(option, &options.path)
                                        : symbol_options_take(&symbols, option));
    }
    TRY(options_one_operand(&line, "the trace to import", &options.trace));
    AUTO_FREE char *path = options.path ? heap_string(options.path) : default_path(options.trace);
    if (os_file_is_same(path, options.trace))
        return error_usage("%s is the trace itself: choose another file with -o", path);
    options.path = path;
    options.search = symbol_options_search(&symbols);
    TRY(import_run(&options, &(struct log){console_log_warnings}));
    TRY(summary_print_file(path));
    recording_path_suggest_report(path, "top-down");
    return NULL;
}

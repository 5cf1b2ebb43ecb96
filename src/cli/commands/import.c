/* stackout import: turns an ETW trace into a recording, and prints its summary. */
#include "import/import.h"

#include "analysis/candidates.h"
#include "cli/commands/commands.h"
#include "cli/commands/report.h"
#include "cli/console.h"
#include "cli/options/recording_path.h"
#include "cli/options/symbol_options.h"
#include "import/trace_paths.h"
#include "os/standard_input.h"

enum {
    OPTION_OUTPUT,
    OPTION_FORCE,
    OPTION_PROCESS,
};

static const struct option_definition definitions[] = {
    {OPTION_OUTPUT, 'o', "output", "FILE", "where to write (default TRACE.stackout, here)", false},
    {OPTION_FORCE, 0, "force", NULL, "replace FILE if it exists", false},
    {OPTION_PROCESS, 0, "process", "NAME|PID", "keep only this process; may be repeated", true},
    SYMBOL_OPTION_DEFINITIONS,
};

static const struct command_syntax syntax = {
    .introduction = "Usage: stackout import TRACE.etl[.zip]... [OPTIONS]\n\n"
                    "Turns the samples and waits of a trace from WPR, xperf or PerfView into a\n"
                    "recording. Several files are the parts of one trace; those named like\n"
                    "TRACE.kernel.etl are found beside it. With - it reads standard input.\n",
    .options = definitions,
    .option_count = COUNT_OF(definitions),
    .takes_files = true,
    .examples = "Examples:\n"
                "  stackout import PerfViewData.etl.zip -o shop.stackout\n"
                "  stackout import kernel.etl user.etl --process w3wp.exe -o shop.stackout\n"
                "  stackout report shop.stackout --view bottom-up\n",
};

struct chooser {
    struct process_chooser chooser;
    struct filter filter;
    struct buffer description;
};

static void chooser_add(struct chooser *self, const char *pattern)
{
    array_push(&self->filter.patterns[FILTER_PROCESS], pattern);
    bool is_pid = !pattern[strspn(pattern, "0123456789")];
    buffer_format(&self->description, "%s%s%s", self->description.size ? " and " : "",
                  is_pid ? "pid " : "", pattern);
    self->chooser.description = buffer_string(&self->description);
}

static void chooser_deinit(struct chooser *self)
{
    filter_deinit(&self->filter);
    buffer_deinit(&self->description);
}

static struct error *choose(struct process_chooser *chooser, etw_processes *processes,
                            bool needs_samples)
{
    AUTO_FREE struct candidate *items = heap_allocate(processes->count, sizeof(*items));
    for (size_t index = 0; index < processes->count; index++) {
        const struct etw_process *process = &processes->items[index];
        items[index] = (struct candidate){process->name, .id = process->pid,
                                          .samples = process->samples + !needs_samples};
    }
    TRY(candidates_choose(&(struct candidates){items, processes->count, .is_windows = true},
                          &CONTAINER_OF(chooser, struct chooser, chooser)->filter, FILTER_PROCESS,
                          &(struct log){console_log_warnings}));
    size_t kept = 0;
    for (size_t index = 0; index < processes->count; index++) {
        if (items[index].chosen)
            processes->items[kept++] = processes->items[index];
    }
    processes->count = kept;
    return NULL;
}

static char *default_path(const char *trace)
{
    AUTO_FREE char *stem = trace_paths_stem(standard_input_is_named(trace) ? "trace" : trace);
    return heap_format("%s.stackout", stem);
}

/* A wildcard such as X.etl* also matches the trace's folder of PDBs. */
static void take_pdb_folders(struct command_line *line, struct symbol_options *symbols)
{
    size_t kept = 0;
    array_each (path, &line->operands) {
        if (line->operands.count > 1 && trace_paths_is_pdb_folder(*path))
            array_push(&symbols->folders, *path);
        else
            line->operands.items[kept++] = *path;
    }
    line->operands.count = kept;
}

struct error *command_import(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line = {0};
    CLEANUP(symbol_options_deinit) struct symbol_options symbols = {0};
    CLEANUP(chooser_deinit) struct chooser chooser = {.chooser.choose = choose};
    struct import_options options = {0};
    TRY(options_parse(&syntax, argc, argv, &line));
    array_each (option, &line.options) {
        options.replace |= option->id == OPTION_FORCE;
        if (option->id == OPTION_PROCESS)
            chooser_add(&chooser, option->value);
        TRY(option->id == OPTION_OUTPUT ? recording_path_read(option, &options.path)
                                        : symbol_options_take(&symbols, option));
    }
    take_pdb_folders(&line, &symbols);
    if (!line.operands.count)
        return error_usage("name the trace to import");
    AUTO_FREE char *path =
        options.path ? heap_string(options.path) : default_path(line.operands.items[0]);
    options.traces = line.operands.items;
    options.trace_count = line.operands.count;
    options.path = path;
    options.chooser = chooser.description.size ? &chooser.chooser : NULL;
    options.search = symbol_options_search(&symbols);
    bool has_samples = false;
    TRY(import_run(&options, &(struct log){console_log_warnings}, &has_samples));
    TRY(report_print_summary(path));
    recording_path_suggest_report(path, has_samples ? "top-down" : "gc");
    return NULL;
}

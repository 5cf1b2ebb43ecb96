/* stackout record: samples a target into a recording, and prints its summary. */
#include "cli/commands/record.h"

#include <string.h>

#include "base/wording.h"
#include "cli/commands/commands.h"
#include "cli/commands/report.h"
#include "cli/options/engine_option.h"
#include "cli/options/event_options.h"
#include "cli/options/recording_path.h"
#include "cli/options/symbol_options.h"
#include "cli/options/target_options.h"
#include "cli/progress.h"
#include "os/os.h"
#include "report/dump/silence.h"

enum {
    DEFAULT_MAX_FRAMES = 65536,
    DEFAULT_CALL_BUDGET = 5,
    MIN_STACK_LIMIT = 1 << 10,
    /* PostgreSQL allows itself 2 MB, and a thread of Ruby 3.1 starts with a frame of 1 MB. */
    DEFAULT_MAX_STACK = 4 << 20,
    MIN_SIZE_LIMIT = 64 << 10,
};

enum {
    OPTION_DURATION,
    OPTION_RATE,
    OPTION_OUTPUT,
    OPTION_FORCE,
    OPTION_QUIET,
    OPTION_ANALYSIS,
    OPTION_EVENTS,
    OPTION_LIST_EVENTS,
    OPTION_FUNCTIONS,
    OPTION_CALL_BUDGET,
    OPTION_ENGINE,
    OPTION_MAX_FRAMES,
    OPTION_MAX_STACK,
    OPTION_MAX_OVERHEAD,
    OPTION_MAX_SIZE,
};

static const struct option_definition definitions[] = {
    TARGET_OPTION_DEFINITIONS,
    {.help = "Recording:"},
    {OPTION_DURATION, 'd', "duration", "SECONDS",
     "how long (default: until Ctrl-C or the target's exit)", false},
    {OPTION_RATE, 'F', "frequency", "HZ", wording_frequency_help, false},
    {OPTION_OUTPUT, 'o', "output", "FILE", "where to write (default NAME-DATE-TIME.stackout)",
     false},
    {OPTION_FORCE, 0, "force", NULL, "replace FILE if it exists", false},
    {OPTION_QUIET, 'q', "quiet", NULL, "print no summary at the end", false},
    {OPTION_ANALYSIS, 'a', "analysis", "KIND", wording_analysis_help, false},
    {OPTION_EVENTS, 0, "events", "NAME,...",
     "with -a hardware, these events, by libpfm4's names\n(default: cycles, misses, top-down, "
     "faults, switches)",
     true},
    {OPTION_LIST_EVENTS, 0, "list-events", NULL, "list the names of events, and record nothing",
     false},
    {OPTION_FUNCTIONS, 0, "functions", "GLOB",
     "count the calls of these, at most 500; may be repeated\n"
     "(default: up to 50 of the hottest, and their callers)",
     true},
    {OPTION_CALL_BUDGET, 0, "call-budget", "PERCENT",
     "estimate a function from short windows once counting\nit costs more than this (default 5; "
     "100 never does)",
     false},
    {OPTION_ENGINE, 0, "engine", "NAME", wording_engine_help, false},
    {OPTION_MAX_FRAMES, 0, "max-frames", "N", "cut stacks after N frames (default 65536)", false},
    {OPTION_MAX_STACK, 0, "max-stack", "SIZE", "copy at most this much of a stack (default 4M)",
     false},
    {OPTION_MAX_OVERHEAD, 0, "max-overhead", "PERCENT",
     "lower the rate while sampling costs more than this", false},
    {OPTION_MAX_SIZE, 0, "max-size", "SIZE", "end before the file outgrows this, such as 100M",
     false},
    SYMBOL_OPTION_DEFINITIONS,
};

static const struct command_syntax syntax = {
    .introduction = "Usage: stackout record TARGET [OPTIONS]\n\n"
                    "Samples a running service from outside, and prints where its time goes.\n",
    .options = definitions,
    .option_count = COUNT_OF(definitions),
    .examples = wording_record_examples,
};

struct record_request {
    struct target_request target;
    struct collect_options collect;
    struct symbol_options symbols;
    struct event_options events;
    bool lists_events;
    bool is_quiet;
};

static void request_deinit(struct record_request *request)
{
    array_deinit(&request->target.pids);
    array_deinit(&request->collect.calls.patterns);
    symbol_options_deinit(&request->symbols);
    event_options_deinit(&request->events);
}

struct error *record_read_rate(const struct option_use *option, struct collect_options *collect)
{
    uint64_t rate;
    TRY(option_frequency(option, RECORD_MAX_RATE, &rate));
    collect->period = SECOND / rate;
    return NULL;
}

struct error *record_read_overhead(const struct option_use *option, struct collect_options *collect)
{
    TRY(option_percent(option, &collect->max_overhead));
    collect->max_overhead /= 100;
    return collect->max_overhead ? NULL : error_usage("%s must be more than 0", option->flag);
}

static struct error *read_option(const struct option_use *option, struct record_request *request)
{
    struct collect_options *collect = &request->collect;
    uint64_t number = 0;
    size_t analysis;
    switch (option->id) {
    case OPTION_DURATION:
        TRY(option_seconds(option, &collect->duration));
        return collect->duration
                   ? NULL
                   : error_usage("%s must be more than 0; leave it out for no limit", option->flag);
    case OPTION_RATE:
        return record_read_rate(option, collect);
    case OPTION_OUTPUT:
        return recording_path_read(option, &collect->path);
    case OPTION_FORCE:
        collect->replace = true;
        return NULL;
    case OPTION_QUIET:
        request->is_quiet = true;
        return NULL;
    case OPTION_ANALYSIS:
        TRY(option_choice(option, analysis_names, ANALYSIS_COUNT, &analysis));
        collect->analysis = (enum analysis)analysis;
        return NULL;
    case OPTION_EVENTS:
        return event_options_take(&request->events, option);
    case OPTION_LIST_EVENTS:
        request->lists_events = true;
        return NULL;
    case OPTION_FUNCTIONS:
        array_push(&collect->calls.patterns, option->value);
        return NULL;
    case OPTION_CALL_BUDGET:
        TRY(option_whole_percent(option, &number));
        collect->calls.budget = (unsigned)number;
        return NULL;
    case OPTION_ENGINE:
        return engine_option_read(option, &collect->engine);
    case OPTION_MAX_FRAMES:
        TRY(option_integer(option, 1, STACK_FRAME_CEILING, &number));
        collect->limits.max_frames = number;
        return NULL;
    case OPTION_MAX_STACK:
        TRY(option_bytes(option, MIN_STACK_LIMIT, STACK_COPY_CEILING, &number));
        collect->limits.max_stack = number;
        return NULL;
    case OPTION_MAX_OVERHEAD:
        return record_read_overhead(option, collect);
    case OPTION_MAX_SIZE:
        return option_bytes(option, MIN_SIZE_LIMIT, INT64_MAX, &collect->max_size);
    default:
        return symbol_options_take(&request->symbols, option);
    }
}

struct collect_options record_defaults(void)
{
    return (struct collect_options){
        .calls.budget = DEFAULT_CALL_BUDGET,
        .limits = {DEFAULT_MAX_FRAMES, DEFAULT_MAX_STACK},
    };
}

static struct error *needs_analysis(const char *flag, enum analysis analysis)
{
    return wording_omits_flag(flag + strspn(flag, "-"))
               ? error_usage("%s works only on Linux", flag)
               : error_usage("%s goes with --analysis %s", flag, analysis_names[analysis]);
}

static struct error *read_request(int argc, char **argv, struct record_request *request)
{
    CLEANUP(command_line_deinit) struct command_line line;
    TRY(options_parse(&syntax, argc, argv, &line));
    request->collect = record_defaults();
    array_each (option, &line.options)
        TRY(read_option(option, request));
    if (request->lists_events)
        return NULL;
    if (request->events.names.count && request->collect.analysis != ANALYSIS_HARDWARE)
        return needs_analysis("--events", ANALYSIS_HARDWARE);
    request->collect.events = (const char *const *)request->events.names.items;
    request->collect.event_count = request->events.names.count;
    array_each (option, &line.options) {
        if ((option->id == OPTION_FUNCTIONS || option->id == OPTION_CALL_BUDGET) &&
            request->collect.analysis != ANALYSIS_CALLS)
            return needs_analysis(option->flag, ANALYSIS_CALLS);
    }
    request->collect.search = symbol_options_search(&request->symbols);
    request->collect.search.is_local = true;
    if (request->collect.analysis == ANALYSIS_HOTSPOTS)
        request->collect.states = COLLECT_STATES_AT_END;
    TRY(target_options_read(&line, &request->target));
    if (request->target.kind == TARGET_SYSTEM && request->collect.analysis == ANALYSIS_CALLS)
        return error_add(error_usage("--analysis calls does not go with --system"),
                         "it would patch every process; name one with -p, --process or --service");
    return NULL;
}

struct error *command_record(int argc, char **argv)
{
    CLEANUP(request_deinit) struct record_request request = {0};
    TRY(read_request(argc, argv, &request));
    if (request.lists_events)
        return event_options_list();
    struct target *target;
    TRY(target_open(&request.target, &target));
    AUTO_FREE char *path = request.collect.path ? heap_string(request.collect.path)
                                                : recording_path_generate(target->short_name);
    request.collect.path = path;

    struct progress progress;
    progress_init(&progress, target, &request.collect);
    struct error *error = collect_run(target, &request.collect, &progress.observer);
    target_close(target);
    progress_finish(&progress);
    if (error && progress.observer.has_only_states) {
        error_free(request.is_quiet ? NULL : report_print_summary(path));
        silence_explain(error, path);
    }
    TRY(error);
    TRY(request.is_quiet ? NULL : report_print_summary(path));
    recording_path_suggest_report(path, request.collect.analysis == ANALYSIS_CALLS ? "calls"
                                                                                   : "top-down");
    return NULL;
}

/* The flags that all commands that read a recording share: its filters, metric and names. They fill
 * in a query. */
#pragma once

#include "cli/options/symbol_options.h"
#include "report/query.h"

/* The first ids are those of enum filter_subject. A command numbers its own flags after these. */
enum {
    INPUT_OPTION_TIME = FILTER_SUBJECT_COUNT,
    INPUT_OPTION_FRAMES,
    INPUT_OPTION_SINCE,
    INPUT_OPTION_UNTIL,
    INPUT_OPTION_HOST,
    INPUT_OPTION_METRIC,
    INPUT_OPTION_NO_IDLE,
    INPUT_OPTION_COUNT,
};

/* clang-format off */
/* For a command that takes --metric. `help` is from input_metric_help. */
#define INPUT_METRIC_OPTIONS(help) \
    {INPUT_OPTION_METRIC, 0, "metric", "METRIC", help, false}, \
    {INPUT_OPTION_NO_IDLE, 0, "no-idle", NULL, "with --metric wait, leave out the idle waits", false}

#define INPUT_OPTIONS \
    {.help = "Filters (repeat one to mean \"any of\"; names may hold * and ?):"}, \
    {FILTER_PROCESS, 0, "process", "NAME|PID", "keep the samples of this process", true}, \
    {FILTER_THREAD, 0, "thread", "NAME|TID", "keep the samples of this thread", true}, \
    {FILTER_MODULE, 0, "module", "NAME", "keep stacks that pass through this binary", true}, \
    {FILTER_FUNCTION, 0, "function", "NAME", "keep stacks that pass through this function", true}, \
    {INPUT_OPTION_TIME, 0, "time", "FROM:TO", "keep these seconds from the start: 2:5, 30:, :1.5", true}, \
    {INPUT_OPTION_FRAMES, 0, "frames", "WHICH", \
     "all (the default); user, which gives the time in\n" \
     "system code to its caller; or user-plus-one, which\n" \
     "keeps the system function that was called", false}, \
    {.help = "For an agent's folder, or several recordings, which are merged:"}, \
    {INPUT_OPTION_SINCE, 0, "since", "TIME", \
     "keep what came after: 2h (ago), 03:15,\n\"yesterday 22:00\", 2026-03-01T03:15Z", false}, \
    {INPUT_OPTION_UNTIL, 0, "until", "TIME", "keep what came before", false}, \
    {INPUT_OPTION_HOST, 0, "host", "NAME", "keep the recordings of this machine", true}, \
    SYMBOL_OPTION_DEFINITIONS
/* clang-format on */

/* Starts zeroed, and borrows the command line's strings. */
struct input {
    struct query query;
    bool has_frames_option;
    struct symbol_options symbols;
    struct option_use since;
    struct option_use until;
    struct log console;
    struct log console_warnings;
};

/* A line for each metric that --metric takes. The caller frees it. */
NEVER_NULL char *input_metric_help(bool with_calls);

/* Takes one of the INPUT_OPTIONS or INPUT_METRIC_OPTIONS. */
MUST_CHECK struct error *input_take_option(struct input *input, const struct option_use *option);

/* Adds the range that a flag gives as FROM:TO. */
MUST_CHECK struct error *input_take_time(struct filter *filter, const struct option_use *option);

/* Once all the flags are taken. `what` reads like "the recording to view". */
MUST_CHECK struct error *input_take_operands(struct input *input, const struct command_line *line,
                                             const char *what);

/* Turns --since and --until into the set's times. The call above does it too. */
MUST_CHECK struct error *input_resolve_window(struct input *input, uint64_t now);

/* Refuses an output that is one of the inputs. */
MUST_CHECK struct error *input_check_output(const struct input *input, const char *output);

/* Once all the flags are taken. */
MUST_CHECK struct error *input_check_metric(const struct input *input);

/* The query, ready to run: it has the search for names, and logs to the console. */
struct query *input_query(struct input *input);

void input_deinit(struct input *input);

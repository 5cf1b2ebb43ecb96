/* stackout diff: shows what changed between two recordings. */
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/options/input.h"
#include "cli/output.h"
#include "export/page/diff.h"
#include "os/os.h"
#include "report/diff/diff_text.h"

enum {
    OPTION_COMPARE = INPUT_OPTION_COUNT,
    OPTION_FAIL_ABOVE,

    OPTION_ALL,
    OPTION_LIMIT,
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_EARLIER,
    OPTION_BEFORE_SINCE,
    OPTION_BEFORE_UNTIL,
    OPTION_BEFORE_HOST,
};

enum {
    TEXT_LIMIT = 20,
};

enum format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_HTML,
};

static struct error *parse(int argc, char **argv, struct command_line *line)
{
    AUTO_FREE char *metric_help = input_metric_help(false);
    const struct option_definition options[] = {
        {OPTION_COMPARE, 0, "compare", "HOW",
         "relative  against the code that did not change\n"
         "          (the default)\n"
         "total     both did the same work, as in a benchmark\n"
         "rate      both had the same load (default for waits)",
         false},
        {OPTION_FAIL_ABOVE, 0, "fail-above", "PERCENT",
         "exit with 1 if a change beyond the noise adds more\nthan this to BEFORE's whole time",
         false},
        INPUT_METRIC_OPTIONS(metric_help),
        {OPTION_ALL, 0, "all", NULL, "list the functions that did not change too", false},
        {OPTION_LIMIT, 0, "limit", "N", "give at most N rows; 0 gives all", false},
        {OPTION_FORMAT, 0, "format", "FORMAT",
         "text (the default), csv, json,\nor html: a differential flame graph", false},
        {OPTION_OUTPUT, 'o', "output", "FILE", "write there, not to standard output", false},
        {.help = "To take BEFORE from another time or machine; one folder may then be both:"},
        {OPTION_EARLIER, 0, "earlier", "TIME", "--since and --until, less this much: 1d", false},
        {OPTION_BEFORE_SINCE, 0, "before-since", "TIME", "in place of --since", false},
        {OPTION_BEFORE_UNTIL, 0, "before-until", "TIME", "in place of --until", false},
        {OPTION_BEFORE_HOST, 0, "before-host", "NAME", "in place of --host", true},
        INPUT_OPTIONS,
    };

    const struct command_syntax syntax = {
        .introduction = "Usage: stackout diff BEFORE AFTER [OPTIONS] [FILTERS]\n\n"
                        "Shows which functions changed between two recordings, beyond the noise.\n"
                        "The recordings may differ in build, length and rate.\n",
        .options = options,
        .option_count = COUNT_OF(options),
        .takes_files = true,
        .examples = "Examples:\n"
                    "  stackout diff old.stackout new.stackout\n"
                    "  stackout diff main.stackout branch.stackout --fail-above 2\n"
                    "  stackout diff old.stackout new.stackout --format html -o change.html\n"
                    "  stackout diff old.stackout new.stackout --function parse --fail-above 5\n"
                    "  stackout diff AGENT-FOLDER --since 22:00 --until 06:00 --earlier 1d\n",
    };
    return options_parse(&syntax, argc, argv, line);
}

struct request {
    struct input inputs[DIFF_SIDES];
    struct comparison comparison;
    struct diff_report report;
    size_t format;
    bool has_basis;
    size_t basis;
    bool has_limit;
    uint64_t limit;
    const char *output;
    uint64_t earlier;
    bool has_own_before;
};

static struct error *take_option(struct request *request, const struct option_use *option)
{
    static const char *const formats[] = {[FORMAT_TEXT] = "text",
                                          [FORMAT_CSV] = "csv",
                                          [FORMAT_JSON] = "json",
                                          [FORMAT_HTML] = "html"};
    switch (option->id) {
    case OPTION_COMPARE:
        request->has_basis = true;
        return option_choice(option, diff_report_bases, COUNT_OF(diff_report_bases),
                             &request->basis);
    case OPTION_FAIL_ABOVE:
        request->report.has_gate = true;
        return option_percent(option, &request->report.gate);
    case OPTION_ALL:
        request->report.lists_all = true;
        return NULL;
    case OPTION_FORMAT:
        return option_choice(option, formats, COUNT_OF(formats), &request->format);
    case OPTION_LIMIT:
        request->has_limit = true;
        return option_integer(option, 0, UINT32_MAX, &request->limit);
    case OPTION_OUTPUT:
        request->output = option->value;
        return NULL;
    case OPTION_EARLIER:
        request->has_own_before = true;
        return option_seconds(option, &request->earlier);
    case OPTION_BEFORE_SINCE:
    case OPTION_BEFORE_UNTIL:
    case OPTION_BEFORE_HOST:
        request->has_own_before = true;
        return NULL;
    case FILTER_MODULE:
    case FILTER_FUNCTION:
        array_push(&request->comparison.code.patterns[option->id], option->value);
        return NULL;
    default:
        return input_take_option(&request->inputs[DIFF_BEFORE], option)
                   ?: input_take_option(&request->inputs[DIFF_AFTER], option);
    }
}

static struct error *take_windows(const struct command_line *line, struct request *request)
{
    struct input *before = &request->inputs[DIFF_BEFORE];
    size_t host_count = 0;
    bool has_own_start = false, has_own_end = false;
    array_each (option, &line->options) {
        has_own_start |= option->id == OPTION_BEFORE_SINCE;
        has_own_end |= option->id == OPTION_BEFORE_UNTIL;
        if (option->id == OPTION_BEFORE_SINCE)
            before->since = *option;
        if (option->id == OPTION_BEFORE_UNTIL)
            before->until = *option;
        if (option->id == OPTION_BEFORE_HOST) {
            before->query.set.hosts.count = host_count++;
            array_push(&before->query.set.hosts, option->value);
        }
    }
    /* AFTER's end would take all of AFTER into a BEFORE that starts earlier. */
    if (has_own_start && !has_own_end)
        before->until.value = NULL;
    uint64_t now = os_wall_time();
    TRY(input_resolve_window(before, now));
    if (request->earlier && !before->query.set.since)
        return error_usage("--earlier needs --since, to know which stretch to move");
    if (request->earlier) {
        uint64_t shift = MIN(request->earlier, before->query.set.since);
        before->query.set.since -= shift;
        before->query.set.until = MAX(before->query.set.until ?: now, shift + 1) - shift;
    }
    const struct recording_set *after = &request->inputs[DIFF_AFTER].query.set;
    TRY(input_resolve_window(&request->inputs[DIFF_AFTER], now));
    if (before->query.set.since < after->since && !before->query.set.until)
        before->query.set.until = after->since;
    if (request->has_own_before && !host_count &&
        strcmp(before->query.path, request->inputs[DIFF_AFTER].query.path) == 0 &&
        MAX(before->query.set.since, after->since) <
            MIN(before->query.set.until ?: UINT64_MAX, after->until ?: UINT64_MAX))
        comparison_warn(&request->comparison,
                        "the two stretches overlap, which makes every change look smaller");
    return NULL;
}

static struct error *take_paths(struct command_line *line, struct request *request)
{
    if (line->operands.count == 1 && request->has_own_before)
        array_push(&line->operands, line->operands.items[0]);
    if (line->operands.count < DIFF_SIDES)
        return error_usage("name two recordings: the one from before a change, and the one after");
    if (line->operands.count > DIFF_SIDES)
        return error_usage("unexpected argument '%s' after the two recordings",
                           line->operands.items[DIFF_SIDES]);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        request->inputs[side].query.path = line->operands.items[side];
    return NULL;
}

static struct error *take_request(struct command_line *line, struct request *request)
{
    array_each (option, &line->options)
        TRY(take_option(request, option));
    TRY(take_paths(line, request));
    TRY(take_windows(line, request));
    if (request->format == FORMAT_HTML && !request->output && os_terminal_width(stdout))
        return error_usage("--format html needs a file to write to, as in -o change.html");
    const struct input *first = &request->inputs[DIFF_BEFORE];
    if (query_weighs(&first->query, METRIC_CALLS))
        return error_usage("--metric calls is for export; diff compares cpu, wait or an event");
    TRY(input_check_metric(first));
    /* A thread that waits longer in one place leaves no steady waits to measure that against. */
    if (!request->has_basis && query_weighs(&first->query, METRIC_WAIT))
        request->basis = DIFF_BY_RATE;
    if (!request->has_limit && request->format == FORMAT_TEXT)
        request->limit = TEXT_LIMIT;
    request->report.limit = request->limit ? (size_t)request->limit : SIZE_MAX;
    request->report.width = request->output ? 0 : os_terminal_width(stdout);
    TRY(output_check(request->output, first->query.path));
    return output_check(request->output, request->inputs[DIFF_AFTER].query.path);
}

/* Text holds them itself, so a terminal that shows it would have them twice. */
static void print_caveats(const struct request *request)
{
    if (request->format == FORMAT_TEXT && request->report.width)
        return;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        array_each (caveat, &request->comparison.caveats[side]) {
            AUTO_FREE char *warning =
                comparison_describe_caveat(&request->comparison, side, caveat);
            console_warning("%s", warning);
        }
    }
}

static struct error *check_gate(const struct diff *diff, double gate)
{
    const struct diff_row *row = diff_excess(diff, gate);
    if (!row)
        return NULL;
    bool is_whole = row == &diff->whole;
    return error_new("%s %s %.1f%% to the whole, which is above the %g%% of --fail-above",
                     is_whole ? "the changes together" : row->function->name,
                     is_whole ? "add" : "adds", diff_percent(diff, row->measure.change), gate);
}

static struct error *append_result(const struct request *request, struct buffer *text)
{
    if (request->format == FORMAT_HTML)
        return page_of_diff(&request->report, text);
    if (request->format == FORMAT_TEXT) {
        diff_text_append(&request->report, text);
    } else if (request->format == FORMAT_CSV) {
        CLEANUP(table_deinit) struct table table = diff_report_table(&request->report);
        table_append_csv(&table, text);
    } else {
        struct json json = {.text = text};
        json_open(&json, NULL, '{');
        diff_report_append_json(&request->report, &json);
        json_close(&json, '}');
    }
    return NULL;
}

static void request_deinit(struct request *request)
{
    comparison_deinit(&request->comparison);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        input_deinit(&request->inputs[side]);
}

struct error *command_diff(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line = {0};
    struct log console = {console_log_all};
    CLEANUP(request_deinit) struct request request = {.comparison.log = &console};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct comparison *comparison = &request.comparison;
    request.report.comparison = comparison;
    TRY(parse(argc, argv, &line));
    TRY(take_request(&line, &request));
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        comparison->queries[side] = input_query(&request.inputs[side]);
        comparison->queries[side]->filter.hides_interpreters =
            !request.inputs[side].has_frames_option;
    }
    TRY(comparison_run(comparison, (enum diff_basis)request.basis));
    print_caveats(&request);
    if (request.report.has_gate)
        comparison_warn_if_gate_is_blind(comparison, request.report.gate);
    TRY(append_result(&request, &text));
    TRY(output_write(request.output, &text));
    return request.report.has_gate ? check_gate(&comparison->diff, request.report.gate) : NULL;
}

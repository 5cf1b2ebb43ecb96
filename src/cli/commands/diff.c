/* stackout diff: shows what changed between two recordings. */
#include <math.h>
#include <string.h>

#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/diff_report.h"
#include "cli/output.h"
#include "os/os.h"

enum {
    OPTION_COMPARE = INPUT_OPTION_COUNT,
    OPTION_FAIL_ABOVE,
    OPTION_METRIC,
    OPTION_NO_IDLE,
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

static const struct option_definition options[] = {
    {OPTION_COMPARE, 0, "compare", "HOW",
     "relative  against the code that did not change\n"
     "          (the default)\n"
     "total     both did the same work, as in a benchmark\n"
     "rate      both had the same load (default for waits)",
     false},
    {OPTION_FAIL_ABOVE, 0, "fail-above", "PERCENT",
     "exit with 1 if a change beyond the noise adds more\nthan this to BEFORE's whole time", false},
    {OPTION_METRIC, 0, "metric", "METRIC",
     "cpu (the default); wait: time off the CPU;\nor a recorded event, such as page-faults", false},
    {OPTION_NO_IDLE, 0, "no-idle", NULL, "with --metric wait, leave out the idle waits", false},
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

static const struct command_syntax syntax = {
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

struct request {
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

static struct error *take_option(struct request *request, struct diff_input *input,
                                 const struct option_use *option)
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
    case OPTION_METRIC:
        TRY(input_take_metric(&input->inputs[DIFF_BEFORE], option));
        return input_take_metric(&input->inputs[DIFF_AFTER], option);
    case OPTION_NO_IDLE:
        input->inputs[DIFF_BEFORE].drops_idle = input->inputs[DIFF_AFTER].drops_idle = true;
        return NULL;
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
    default:
        return diff_input_take_option(input, option);
    }
}

static struct error *take_windows(const struct command_line *line, const struct request *request,
                                  struct diff_input *input)
{
    struct input *before = &input->inputs[DIFF_BEFORE];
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
            before->set.hosts.count = host_count++;
            array_push(&before->set.hosts, option->value);
        }
    }
    /* AFTER's end would take all of AFTER into a BEFORE that starts earlier. */
    if (has_own_start && !has_own_end)
        before->until.value = NULL;
    uint64_t now = os_wall_time();
    TRY(input_settle_window(before, now));
    if (request->earlier && !before->set.since)
        return error_usage("--earlier needs --since, to know which stretch to move");
    if (request->earlier) {
        uint64_t shift = MIN(request->earlier, before->set.since);
        before->set.since -= shift;
        before->set.until = MAX(before->set.until ?: now, shift + 1) - shift;
    }
    const struct recording_set *after = &input->inputs[DIFF_AFTER].set;
    TRY(input_settle_window(&input->inputs[DIFF_AFTER], now));
    if (before->set.since < after->since && !before->set.until)
        before->set.until = after->since;
    if (request->has_own_before && !host_count &&
        strcmp(before->path, input->inputs[DIFF_AFTER].path) == 0 &&
        MAX(before->set.since, after->since) <
            MIN(before->set.until ?: UINT64_MAX, after->until ?: UINT64_MAX))
        diff_input_warn(input, "the two stretches overlap, which makes every change look smaller");
    return NULL;
}

static struct error *take_paths(struct command_line *line, const struct request *request,
                                struct diff_input *input)
{
    if (line->operands.count == 1 && request->has_own_before)
        array_push(&line->operands, line->operands.items[0]);
    if (line->operands.count < DIFF_SIDES)
        return error_usage("name two recordings: the one from before a change, and the one after");
    if (line->operands.count > DIFF_SIDES)
        return error_usage("unexpected argument '%s' after the two recordings",
                           line->operands.items[DIFF_SIDES]);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++)
        input->inputs[side].path = line->operands.items[side];
    return NULL;
}

static struct error *take_request(struct command_line *line, struct request *request,
                                  struct diff_input *input)
{
    array_each (option, &line->options)
        TRY(take_option(request, input, option));
    TRY(take_paths(line, request, input));
    TRY(take_windows(line, request, input));
    if (request->format == FORMAT_HTML && !request->output && os_terminal_width(stdout))
        return error_usage("--format html needs a file to write to, as in -o change.html");
    const struct input *first = &input->inputs[DIFF_BEFORE];
    if (first->need == INPUT_CALL_STACKS)
        return error_usage("--metric calls is for export; diff compares cpu, wait or an event");
    TRY(input_check_metric(first));
    /* A thread that waits longer in one place leaves no steady waits to measure that against. */
    if (!request->has_basis && first->need == INPUT_WAIT_STACKS)
        request->basis = DIFF_BY_RATE;
    if (!request->has_limit && request->format == FORMAT_TEXT)
        request->limit = TEXT_LIMIT;
    request->report.limit = request->limit ? (size_t)request->limit : SIZE_MAX;
    request->report.width = request->output ? 0 : os_terminal_width(stdout);
    TRY(output_check(request->output, first->path));
    return output_check(request->output, input->inputs[DIFF_AFTER].path);
}

/* A gate that cannot see what it guards against should not pass in silence. */
static void warn_if_blind(struct diff_input *input, double gate)
{
    const struct diff *diff = &input->diff;
    if (diff_excess(diff, gate))
        return;
    AUTO_FREE char *advice = diff_report_scale_advice(input);
    if (advice && diff->judge.yardstick.scale > 1)
        diff_input_warn(input, "--fail-above %s", advice);
    if (!diff->hottest)
        return;
    double unseen =
        diff_percent(diff, diff->sensitivity * (double)diff->hottest->cost[DIFF_BEFORE].weight);
    if (diff->most_unclear.verdict == DIFF_UNCLEAR)
        unseen = fmax(unseen, diff_percent(diff, diff->most_unclear.measure.noise));
    if (!isfinite(unseen))
        diff_input_warn(input,
                        "--fail-above has nothing to measure %s against; add --compare "
                        "total or rate",
                        diff->hottest->function->name);
    else if (gate > 0 && unseen > gate)
        diff_input_warn(input,
                        "the noise could hide a change of %.1f%%, which is above "
                        "--fail-above; record for longer, or with a higher -F",
                        unseen);
}

/* Text holds them itself, so a terminal that shows it would have them twice. */
static void print_caveats(const struct diff_input *input, const struct request *request)
{
    if (request->format == FORMAT_TEXT && request->report.width)
        return;
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        array_each (caveat, &input->caveats[side]) {
            AUTO_FREE char *warning = diff_input_describe_caveat(input, side, caveat);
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
        return diff_report_append_page(&request->report, text);
    if (request->format == FORMAT_TEXT) {
        diff_report_append_text(&request->report, text);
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

struct error *command_diff(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line = {0};
    CLEANUP(diff_input_deinit) struct diff_input input = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct request request = {.report.input = &input};
    TRY(options_parse(&syntax, argc, argv, &line));
    TRY(take_request(&line, &request, &input));
    TRY(diff_input_compare(&input, (enum diff_basis)request.basis));
    print_caveats(&input, &request);
    if (request.report.has_gate)
        warn_if_blind(&input, request.report.gate);
    TRY(append_result(&request, &text));
    TRY(output_write(request.output, &text));
    return request.report.has_gate ? check_gate(&input.diff, request.report.gate) : NULL;
}

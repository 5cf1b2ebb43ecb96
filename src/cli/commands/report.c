/* stackout report: shows one view of a recording. */
#include "cli/commands/commands.h"
#include "cli/output.h"
#include "cli/summary.h"
#include "cli/view.h"
#include "os/os.h"

enum {
    OPTION_VIEW = INPUT_OPTION_COUNT,
    OPTION_METRIC,
    OPTION_NO_IDLE,
    OPTION_LIMIT,
    OPTION_FORMAT,
    OPTION_OUTPUT,
};

static const struct option_definition options[] = {
    {OPTION_VIEW, 0, "view", "VIEW",
     "summary     quality and hot functions (the default)\n"
     "bottom-up   functions by their own time\n"
     "top-down    the call tree\n"
     "callers     each function's callers and callees\n"
     "modules     time by program and library\n"
     "threads     time by thread\n"
     "lines       time by source line\n"
     "waits       why threads were off the CPU\n"
     "locks       each lock's waiters and holders\n"
     "io          wait time by file, device and peer\n"
     "events      counters and their ratios, by function\n"
     "calls       the call graph, with any counts\n"
     "log         what happened while recording",
     false},
    {OPTION_METRIC, 0, "metric", "METRIC",
     "cpu (the default); wait: time off the CPU;\nor a recorded event, such as page-faults", false},
    {OPTION_NO_IDLE, 0, "no-idle", NULL, "with --metric wait, leave out the idle waits", false},
    {OPTION_LIMIT, 0, "limit", "N", "give at most N rows; 0 gives all", false},
    {OPTION_FORMAT, 0, "format", "FORMAT", "text (the default), csv or json", false},
    {OPTION_OUTPUT, 'o', "output", "FILE", "write there, not to standard output", false},
    INPUT_OPTIONS,
};

static const struct command_syntax syntax = {
    .introduction = "Usage: stackout report FILE... [OPTIONS] [FILTERS]\n\n"
                    "Shows where the time in a recording went.\n",
    .options = options,
    .option_count = COUNT_OF(options),
    .takes_files = true,
    .examples = "Examples:\n"
                "  stackout report shop.stackout --view bottom-up --frames user\n"
                "  stackout report shop.stackout --view callers --function malloc\n"
                "  stackout report shop.stackout --view locks\n"
                "  stackout report shop.stackout --symbols pdbs --symbol-server microsoft\n",
};

static const struct view_kind {
    const char *name;
    struct error *(*show)(const struct view *view);
    size_t text_limit;
    enum input_need need;
} kinds[] = {
    {"summary", view_summary, SUMMARY_FUNCTIONS, INPUT_ANYTHING},
    {"bottom-up", view_bottom_up, 20, INPUT_CPU},
    {"top-down", view_top_down, 60, INPUT_CPU},
    {"callers", view_callers, 10, INPUT_CPU},
    {"modules", view_modules, 30, INPUT_CPU},
    {"threads", view_threads, 30, INPUT_ANYTHING},
    {"lines", view_lines, 30, INPUT_CPU},
    {"waits", view_waits, 15, INPUT_WAITS},
    {"locks", view_locks, 10, INPUT_WAITS},
    {"io", view_io, 15, INPUT_IO},
    {"events", view_events, 20, INPUT_EVENTS},
    {"calls", view_calls, 10, INPUT_CALL_GRAPH},
    {"log", view_log, 1000, INPUT_ANYTHING},
};

struct request {
    const struct view_kind *kind;
    enum table_format format;
    bool has_metric;
    bool has_limit;
    uint64_t limit;
    const char *output;
};

static struct error *take_view(struct request *request, const struct option_use *option)
{
    const char *names[COUNT_OF(kinds)];
    for (size_t index = 0; index < COUNT_OF(kinds); index++)
        names[index] = kinds[index].name;
    size_t chosen;
    TRY(option_choice(option, names, COUNT_OF(names), &chosen));
    request->kind = &kinds[chosen];
    return NULL;
}

static struct error *take_option(struct request *request, struct input *input,
                                 const struct option_use *option)
{
    switch (option->id) {
    case OPTION_VIEW:
        return take_view(request, option);
    case OPTION_METRIC:
        request->has_metric = true;
        return input_take_metric(input, option);
    case OPTION_NO_IDLE:
        input->drops_idle = true;
        return NULL;
    case OPTION_LIMIT:
        request->has_limit = true;
        return option_integer(option, 0, UINT32_MAX, &request->limit);
    case OPTION_FORMAT:
        return table_parse_format(option, &request->format);
    case OPTION_OUTPUT:
        request->output = option->value;
        return NULL;
    default:
        return input_take_option(input, option);
    }
}

static struct error *refuse_idle_flags(const struct request *request,
                                       const struct command_line *line)
{
    if (request->kind->show == view_summary && request->format == TABLE_CSV && request->has_limit)
        return error_add(error_usage("--limit does not apply to the summary as CSV"),
                         "for functions as CSV, add --view bottom-up");
    if (request->has_metric && request->kind->need != INPUT_CPU &&
        request->kind->show != view_threads)
        return error_add(error_usage("--metric does not apply to --view %s", request->kind->name),
                         "it is for bottom-up, top-down, callers, modules, threads and lines");
    array_each (option, &line->options) {
        bool is_shared = option->id <= INPUT_OPTION_FRAMES || option->id >= SYMBOL_OPTION_FOLDER;
        if (request->kind->show == view_log && is_shared && option->id != INPUT_OPTION_TIME)
            return error_usage("%s does not apply to the log, whose filters are of time and host",
                               option->flag);
    }
    return NULL;
}

static size_t row_limit(const struct request *request)
{
    if (request->has_limit)
        return request->limit ? (size_t)request->limit : SIZE_MAX;
    return request->format == TABLE_TEXT ? request->kind->text_limit : SIZE_MAX;
}

struct error *command_report(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line = {0};
    CLEANUP(input_deinit) struct input input = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct request request = {.kind = &kinds[0], .format = TABLE_TEXT};
    TRY(options_parse(&syntax, argc, argv, &line));
    array_each (option, &line.options)
        TRY(take_option(&request, &input, option));
    TRY(input_take_operands(&input, &line, "the recording to report on"));
    TRY(refuse_idle_flags(&request, &line));
    if (input.need == INPUT_CALL_STACKS)
        return error_usage("--metric calls is for export; here, use --view calls");
    if (!request.has_metric)
        input.need = request.kind->need;
    TRY(input_check_metric(&input));
    /* Below the call into a library, every wait of a kind looks the same. */
    if ((input.need == INPUT_WAITS || input.need == INPUT_IO) && request.format == TABLE_TEXT &&
        !input.has_frames_option)
        input.filter.frames = FILTER_FRAMES_USER_PLUS_ONE;
    input.hides_system_if_software =
        input.need == INPUT_EVENTS && request.format == TABLE_TEXT && !input.has_frames_option;
    input.filter.shows =
        request.kind->show == view_threads ? FILTER_SHOWS_THREADS : FILTER_SHOWS_STACKS;
    TRY(input_check_output(&input, request.output));
    TRY(request.kind->show == view_log ? input_read(&input) : input_analyse(&input));
    TRY(request.kind->show(
        &(struct view){.name = request.kind->name,
                       .input = &input,
                       .format = request.format,
                       .limit = row_limit(&request),
                       .is_brief = request.format == TABLE_TEXT && !request.has_limit,
                       .width = request.output ? 0 : os_terminal_width(stdout),
                       .text = &text}));
    return output_write(request.output, &text);
}

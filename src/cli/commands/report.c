/* stackout report: shows one view of a recording. */
#include "cli/commands/report.h"
#include "cli/commands/commands.h"
#include "cli/options/input.h"
#include "cli/output.h"
#include "cli/table_output.h"
#include "os/os.h"
#include "report/summary/summary.h"
#include "report/views.h"

enum {
    OPTION_VIEW = INPUT_OPTION_COUNT,

    OPTION_LIMIT,
    OPTION_FORMAT,
    OPTION_OUTPUT,
};

static struct error *parse(int argc, char **argv, struct command_line *line)
{
    CLEANUP(buffer_deinit) struct buffer view_help = {0};
    for (size_t index = 0; index < view_count; index++)
        buffer_format(&view_help, "%-11s %s\n", views[index]->name, views[index]->help);
    AUTO_FREE char *metric_help = input_metric_help(false);
    const struct option_definition options[] = {
        {OPTION_VIEW, 0, "view", "VIEW", buffer_string(&view_help), false},
        INPUT_METRIC_OPTIONS(metric_help),
        {OPTION_LIMIT, 0, "limit", "N", "give at most N rows; 0 gives all", false},
        {OPTION_FORMAT, 0, "format", "FORMAT", "text (the default), csv or json", false},
        {OPTION_OUTPUT, 'o', "output", "FILE", "write there, not to standard output", false},
        INPUT_OPTIONS,
    };

    const struct command_syntax syntax = {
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
    return options_parse(&syntax, argc, argv, line);
}

struct request {
    const struct view *view;
    enum table_format format;
    bool has_limit;
    uint64_t limit;
    const char *output;
};

static struct error *take_view(struct request *request, const struct option_use *option)
{
    AUTO_ARRAY ARRAY(const char *) names = {0};
    for (size_t index = 0; index < view_count; index++)
        array_push(&names, views[index]->name);
    size_t chosen;
    TRY(option_choice(option, names.items, names.count, &chosen));
    request->view = views[chosen];
    return NULL;
}

static struct error *take_option(struct request *request, struct input *input,
                                 const struct option_use *option)
{
    switch (option->id) {
    case OPTION_VIEW:
        return take_view(request, option);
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

static struct error *refuse_metric(const struct view *view)
{
    AUTO_ARRAY ARRAY(const char *) names = {0};
    for (size_t index = 0; index < view_count; index++) {
        if (views[index]->takes_metric)
            array_push(&names, views[index]->name);
    }
    AUTO_FREE char *list = option_list(names.items, names.count, " and ");
    return error_add(error_usage("--metric does not apply to --view %s", view->name),
                     "it is for %s", list);
}

static struct error *refuse_unused_flags(const struct request *request, const struct input *input,
                                         const struct command_line *line)
{
    const struct view *view = request->view;
    if (view == &view_summary && request->format == TABLE_CSV && request->has_limit)
        return error_add(error_usage("--limit does not apply to the summary as CSV"),
                         "for functions as CSV, add --view bottom-up");
    if (input->query.metric && !view->takes_metric)
        return refuse_metric(view);
    array_each (option, &line->options) {
        bool is_shared = option->id <= INPUT_OPTION_FRAMES || option->id >= SYMBOL_OPTION_FOLDER;
        if (view->shows_no_samples && is_shared && option->id != INPUT_OPTION_TIME)
            return error_usage("%s does not apply to the %s, whose filters are of time and host",
                               option->flag, view->name);
    }
    if (query_weighs(&input->query, METRIC_CALLS))
        return error_usage("--metric calls is for export; here, use --view calls");
    return input_check_metric(input);
}

static size_t row_limit(const struct request *request)
{
    if (request->has_limit)
        return request->limit ? (size_t)request->limit : SIZE_MAX;
    return request->format == TABLE_TEXT ? request->view->text_limit : SIZE_MAX;
}

static struct error *write_report(const struct request *request, struct input *input)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct report report = {
        .query = input_query(input),
        .format = request->format,
        .limit = row_limit(request),
        .is_brief = request->format == TABLE_TEXT && !request->has_limit,
        .width = request->output ? 0 : os_terminal_width(stdout),
        .text = &text,
    };
    TRY(views_run(request->view, report, input->has_frames_option));
    return output_write(request->output, &text);
}

struct error *report_print_summary(const char *path)
{
    CLEANUP(input_deinit) struct input input = {.query.path = path};
    return write_report(&(struct request){&view_summary, .format = TABLE_TEXT}, &input);
}

struct error *command_report(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line = {0};
    CLEANUP(input_deinit) struct input input = {0};
    struct request request = {views[0], .format = TABLE_TEXT};
    TRY(parse(argc, argv, &line));
    array_each (option, &line.options)
        TRY(take_option(&request, &input, option));
    TRY(input_take_operands(&input, &line, "the recording to report on"));
    TRY(refuse_unused_flags(&request, &input, &line));
    TRY(input_check_output(&input, request.output));
    return write_report(&request, &input);
}

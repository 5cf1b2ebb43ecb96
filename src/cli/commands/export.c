/* stackout export: writes a recording's stacks in another tool's format. */
#include "base/wording.h"
#include "cli/commands/commands.h"
#include "cli/options/input.h"
#include "cli/output.h"
#include "export/formats.h"
#include "os/os.h"

enum {
    OPTION_FORMAT = INPUT_OPTION_COUNT,

    OPTION_OUTPUT,
};

static struct error *parse(int argc, char **argv, struct command_line *line)
{
    CLEANUP(buffer_deinit) struct buffer format_help = {0};
    for (size_t index = 0; index < export_format_count; index++)
        buffer_format(&format_help, "%-11s %s\n", export_formats[index]->name,
                      export_formats[index]->help);
    AUTO_FREE char *metric_help = input_metric_help(true);
    const struct option_definition options[] = {
        {OPTION_FORMAT, 0, "format", "FORMAT", buffer_string(&format_help), false},
        INPUT_METRIC_OPTIONS(metric_help),
        {OPTION_OUTPUT, 'o', "output", "FILE", "write there, not to standard output", false},
        INPUT_OPTIONS,
    };

    const struct command_syntax syntax = {
        .introduction = "Usage: stackout export FILE... --format FORMAT [OPTIONS] [FILTERS]\n\n"
                        "Writes the stacks of a recording for other tools.\n",
        .options = options,
        .option_count = COUNT_OF(options),
        .takes_files = true,
        .examples = wording_export_examples,
    };
    return options_parse(&syntax, argc, argv, line);
}

struct request {
    const struct export_format *format;
    const char *output;
};

/* It opens the file at the first bytes, so that an export which fails leaves an old one alone. */
struct destination {
    struct export_stream stream;
    const struct request *request;
    FILE *file;
    struct error *error;
};

/* Without an option, it says which formats there are. */
static struct error *take_format(struct request *request, const struct option_use *option)
{
    AUTO_ARRAY ARRAY(const char *) names = {0};
    for (size_t index = 0; index < export_format_count; index++)
        array_push(&names, export_formats[index]->name);
    if (!option) {
        AUTO_FREE char *list = option_list(names.items, names.count, " or ");
        return error_usage("name the format to export: --format %s", list);
    }
    size_t chosen;
    TRY(option_choice(option, names.items, names.count, &chosen));
    request->format = export_formats[chosen];
    return NULL;
}

static struct error *take_options(const struct command_line *line, struct input *input,
                                  struct request *request)
{
    array_each (option, &line->options) {
        if (option->id == OPTION_FORMAT)
            TRY(take_format(request, option));
        else if (option->id == OPTION_OUTPUT)
            request->output = option->value;
        else
            TRY(input_take_option(input, option));
    }
    TRY(input_check_metric(input));
    return input_take_operands(input, line, "the recording to export");
}

static struct error *refuse_terminal(const struct request *request, FILE *file)
{
    if (!request->format->is_binary || !os_terminal_width(file))
        return NULL;
    return error_add(
        error_usage("cannot write %s to a terminal: it is binary", request->format->name),
        "give a file with -o, or redirect the output");
}

static bool drain(struct export_stream *stream)
{
    struct destination *to = CONTAINER_OF(stream, struct destination, stream);
    if (!to->file) {
        FILE *file;
        to->error = output_open(to->request->output, &file);
        if (to->error)
            return false;
        to->file = file;
        to->error = refuse_terminal(to->request, file);
    }
    if (!to->error && stream->bytes.size)
        os_write_text(to->file, (const char *)stream->bytes.bytes, stream->bytes.size);
    if (to->error || !ferror(to->file))
        return !to->error;
    /* The cause is in errno, which would not last until the writer has stopped. */
    to->error = output_close(to->request->output, to->file);
    to->file = NULL;
    return false;
}

static struct error *write_export(const struct request *request, struct query *query)
{
    struct destination to = {.stream.drain = drain, .request = request};
    struct error *error = export_run(request->format, query, &to.stream);
    if (!error)
        export_stream_flush(&to.stream);
    struct error *closing = to.file ? output_close(request->output, to.file) : NULL;
    buffer_deinit(&to.stream.bytes);
    error = error ? error : to.error;
    if (error)
        error_free(closing);
    return error ? error : closing;
}

struct error *command_export(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line = {0};
    CLEANUP(input_deinit) struct input input = {0};
    struct request request = {0};
    TRY(parse(argc, argv, &line));
    TRY(take_options(&line, &input, &request));
    if (!request.format)
        return take_format(&request, NULL);
    if (!request.output)
        TRY(refuse_terminal(&request, stdout));
    TRY(input_check_output(&input, request.output));
    return write_export(&request, input_query(&input));
}

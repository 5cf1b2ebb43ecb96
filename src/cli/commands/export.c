/* stackout export: writes a recording's stacks in another tool's format. */
#include "analysis/calls/call_counts.h"
#include "base/shell.h"
#include "base/wording.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/input.h"
#include "cli/output.h"
#include "export/callgrind.h"
#include "export/chrome.h"
#include "export/firefox.h"
#include "export/folded.h"
#include "export/pprof.h"
#include "os/os.h"

enum {
    OPTION_FORMAT = INPUT_OPTION_COUNT,
    OPTION_METRIC,
    OPTION_NO_IDLE,
    OPTION_OUTPUT,
};

static const struct option_definition options[] = {
    {OPTION_FORMAT, 0, "format", "FORMAT",
     "folded      one line a stack, for flame graph tools\n"
     "pprof       for go tool pprof; gzipped\n"
     "firefox     for the Firefox Profiler\n"
     "chrome      a trace for Perfetto\n"
     "callgrind   for KCachegrind and callgrind_annotate",
     false},
    {OPTION_METRIC, 0, "metric", "METRIC",
     "cpu (the default): weigh stacks by CPU time\n"
     "wait: by time off the CPU\n"
     "calls: by counted calls, ending in caller and callee\n"
     "a recorded event, such as page-faults: by its count",
     false},
    {OPTION_NO_IDLE, 0, "no-idle", NULL, "with --metric wait, leave out the idle waits", false},
    {OPTION_OUTPUT, 'o', "output", "FILE", "write there, not to standard output", false},
    INPUT_OPTIONS,
};

static const struct command_syntax syntax = {
    .introduction = "Usage: stackout export FILE... --format FORMAT [OPTIONS] [FILTERS]\n\n"
                    "Writes the stacks of a recording for other tools.\n",
    .options = options,
    .option_count = COUNT_OF(options),
    .takes_files = true,
    .examples = wording_export_examples,
};

static const struct format {
    const char *name;
    struct error *(*write)(const struct export_source *source, struct export_stream *stream);
    bool is_binary;
    bool has_times;
    bool has_more; /* beside CPU samples, it shows the waits or the counts of calls */
} formats[] = {
    {"folded", .write = folded_write},
    {"pprof", pprof_write, .is_binary = true},
    {"firefox", firefox_write, .has_times = true, .has_more = true},
    {"chrome", chrome_write, .has_times = true, .has_more = true},
    {"callgrind", callgrind_write, .has_more = true},
};

struct request {
    const struct format *format;
    const char *output;
};

/* It opens the file at the first bytes, so that an export which fails leaves an old one alone. */
struct destination {
    struct export_stream stream;
    const struct request *request;
    FILE *file;
    struct error *error;
};

static struct error *take_format(struct request *request, const struct option_use *option)
{
    const char *names[COUNT_OF(formats)];
    for (size_t index = 0; index < COUNT_OF(formats); index++)
        names[index] = formats[index].name;
    size_t chosen;
    TRY(option_choice(option, names, COUNT_OF(names), &chosen));
    request->format = &formats[chosen];
    return NULL;
}

static struct error *take_options(const struct command_line *line, struct input *input,
                                  struct request *request)
{
    array_each (option, &line->options) {
        if (option->id == OPTION_FORMAT)
            TRY(take_format(request, option));
        else if (option->id == OPTION_METRIC)
            TRY(input_take_metric(input, option));
        else if (option->id == OPTION_NO_IDLE)
            input->drops_idle = true;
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

static struct error *no_cpu_samples(const struct input *input)
{
    const struct tally *tally = &input->tally;
    struct error *error = tally->total.samples ? error_new("no CPU sample passes the filters")
                                               : error_new("%s holds no CPU samples", input->path);
    if (tally->wait_total.samples)
        error = error_add(error, "for its waits, add --metric wait");
    if (tally->calls.total)
        error = error_add(error, "for its counted calls, add --metric calls");
    array_each (event, &tally->events.events) {
        if (!event->total.samples)
            continue;
        AUTO_FREE char *name = shell_quote(event->name, "NAME");
        return error_add(error, "for an event, add its name, as in --metric %s", name);
    }
    return error;
}

/* No format can mark one count as inexact. */
static void warn_of_inexact_calls(const struct profile *profile)
{
    AUTO_FREE char *names = call_counts_name_inexact(profile);
    if (names)
        console_warning("some counts of calls are inexact, and report --view calls says why: %s",
                        names);
}

static struct error *analyse(struct input *input, const struct format *format,
                             struct timed_samples *timed_samples)
{
    input->filter.splits_kinds = true;
    input->filter.keeps_all_spans = format->has_times;
    if (format->has_times && input->need != INPUT_WAIT_STACKS) {
        enum sample_kind kind = input->event ? SAMPLE_EVENT : SAMPLE_CPU;
        timed_samples_init(timed_samples, &input->filter,
                           input->need == INPUT_CALL_STACKS ? SAMPLE_CALL : kind, input->event);
        input->listener = &timed_samples->sink;
    }
    /* Then filters also find the threads and functions that have no CPU samples. */
    if (format->has_more && input->need == INPUT_CPU && !input->event)
        input->need = INPUT_ANYTHING;
    TRY(input_analyse(input));
    if (cost_is_zero(input->profile.total))
        return no_cpu_samples(input);
    if (input->need == INPUT_CALL_STACKS || format->write == callgrind_write)
        warn_of_inexact_calls(&input->profile);
    if (input->need == INPUT_WAIT_STACKS && !input->drops_idle && format->write != folded_write)
        return waits_init(&input->waits, &input->profile, &input->filter);
    return NULL;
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

static struct error *write_export(const struct request *request, const struct input *input,
                                  const struct timed_samples *timed_samples)
{
    struct export_source source = {&input->profile, &input->filter,
                                   input->waits.profile ? &input->waits : NULL, timed_samples,
                                   input->drops_idle};
    struct destination to = {.stream.drain = drain, .request = request};
    struct error *error = request->format->write(&source, &to.stream);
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
    TRY(options_parse(&syntax, argc, argv, &line));
    TRY(take_options(&line, &input, &request));
    if (!request.format)
        return error_usage("name the format to export: --format folded, pprof, firefox, chrome or "
                           "callgrind");
    if (!request.output)
        TRY(refuse_terminal(&request, stdout));
    TRY(input_check_output(&input, request.output));
    CLEANUP(timed_samples_deinit) struct timed_samples timed_samples = {0};
    TRY(analyse(&input, request.format, &timed_samples));
    return write_export(&request, &input, &timed_samples);
}

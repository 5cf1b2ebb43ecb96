/* stackout dump: shows what every thread of a target is doing now. */
#include "cli/commands/commands.h"
#include "cli/commands/record.h"
#include "cli/console.h"
#include "cli/options/input.h"
#include "cli/options/target_options.h"
#include "cli/output.h"
#include "os/log_queue.h"
#include "os/os.h"
#include "report/views.h"

#define PATIENCE (900 * MILLISECOND)

enum {
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_ALL_FRAMES,
};

static const struct option_definition definitions[] = {
    RUNNING_TARGET_OPTION_DEFINITIONS,
    {.help = "Output:"},
    {OPTION_FORMAT, 0, "format", "FORMAT", "text (the default) or json", false},
    {OPTION_OUTPUT, 'o', "output", "FILE", "write there, not to standard output", false},
    {OPTION_ALL_FRAMES, 0, "all-frames", NULL, "show an interpreter's own C functions too", false},
    SYMBOL_OPTION_DEFINITIONS,
};

static const struct command_syntax syntax = {
    .introduction =
        "Usage: stackout dump TARGET [OPTIONS]\n\n"
        "Shows what every thread is doing now: its stack, what it waits for, who holds\n"
        "that lock, and any deadlock.\n",
    .options = definitions,
    .option_count = COUNT_OF(definitions),
    .examples = "Examples:\n"
                "  stackout dump -p 812\n"
                "  stackout dump --service shop --format json -o threads.json\n",
};

struct dump_request {
    struct target_request target;
    struct input input;
    enum table_format format;
    const char *output;
    bool shows_all_frames;
};

static void request_deinit(struct dump_request *request)
{
    array_deinit(&request->target.pids);
    input_deinit(&request->input);
}

static struct error *read_option(const struct option_use *option, struct dump_request *request)
{
    static const char *const formats[] = {"text", "json"};
    size_t format;
    switch (option->id) {
    case OPTION_FORMAT:
        TRY(option_choice(option, formats, COUNT_OF(formats), &format));
        request->format = format ? TABLE_JSON : TABLE_TEXT;
        return NULL;
    case OPTION_OUTPUT:
        request->output = option->value;
        return output_check(request->output, "");
    case OPTION_ALL_FRAMES:
        request->shows_all_frames = true;
        return NULL;
    default:
        return symbol_options_take(&request->input.symbols, option);
    }
}

static struct error *read_request(int argc, char **argv, struct dump_request *request)
{
    CLEANUP(command_line_deinit) struct command_line line;
    TRY(options_parse(&syntax, argc, argv, &line));
    array_each (option, &line.options)
        TRY(read_option(option, request));
    TRY(target_options_read(&line, &request->target));
    if (request->target.kind != TARGET_COMMAND)
        return NULL;
    return error_add(error_usage("a dump is of a process that is already running"),
                     "start the command first, and then give -p or --process");
}

struct dump_observer {
    struct collect_observer observer;
    struct log messages;
    struct log_queue queue;
    uint64_t began;
    bool has_explained_delay;
};

static void write_log(struct log *log, enum log_level level, const char *message)
{
    struct log *queue = &CONTAINER_OF(log, struct dump_observer, observer.console)->queue.log;
    queue->write(queue, level, message);
}

static void on_status(struct collect_observer *observer, const struct collect_status *status)
{
    struct dump_observer *self = CONTAINER_OF(observer, struct dump_observer, observer);
    if (!status->is_symbolizing || self->has_explained_delay ||
        os_monotonic_time() - self->began < PATIENCE)
        return;
    self->has_explained_delay = true;
    log_info(&observer->console, "the stacks have been taken; still looking up their names");
}

static struct error *collect(struct dump_request *request, FILE *file)
{
    struct dump_observer observer = {{{write_log}, on_status, .on_progress = on_status},
                                     {console_log_all},
                                     .began = os_monotonic_time()};
    struct collect_options options = record_defaults();
    options.states = COLLECT_STATES_ONLY;
    options.path = request->input.query.path;
    options.stream = file;
    options.search = symbol_options_search(&request->input.symbols);
    options.search.is_local = true;
    struct target *target;
    TRY(target_open(&request->target, &target));
    log_queue_init(&observer.queue, &observer.messages);
    struct error *error = collect_run(target, &options, &observer.observer);
    log_queue_deinit(&observer.queue);
    target_close(target);
    return error;
}

struct error *command_dump(int argc, char **argv)
{
    CLEANUP(request_deinit) struct dump_request request = {.format = TABLE_TEXT};
    TRY(read_request(argc, argv, &request));
    AUTO_FCLOSE FILE *file = NULL;
    struct error *error = os_file_create_anonymous(&file);
    if (error)
        return error_add(error_wrap(error, "cannot make a dump"),
                         "set TMPDIR, or on Windows TMP, to a folder that you may write to");
    struct query *query = &request.input.query;
    query->path = "the dump";
    TRY(collect(&request, file));

    struct log console = {console_log_all};
    query->log = &console;
    query->set.stream = file;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    TRY(views_run(&view_states,
                  (struct report){.query = query, .format = request.format, .text = &text},
                  request.shows_all_frames));
    return output_write(request.output, &text);
}

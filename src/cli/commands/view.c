/* stackout view: writes a recording and the viewer into one HTML file. */
#include "export/page.h"

#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/output.h"
#include "cli/page_output.h"
#include "cli/summary.h"
#include "export/page/judgements.h"
#include "export/page/samples.h"
#include "export/page/source.h"
#include "os/os.h"

enum {
    OPTION_OUTPUT = INPUT_OPTION_COUNT,
    OPTION_SOURCE,
    OPTION_NO_OPEN,
};

static const struct option_definition options[] = {
    {OPTION_OUTPUT, 'o', "output", "FILE", "write there, not to NAME.html in this folder", false},
    {OPTION_SOURCE, 0, "source", "DIR", "embed the source files that lie in this folder", true},
    {OPTION_NO_OPEN, 0, "no-open", NULL, "do not start a browser", false},
    INPUT_OPTIONS,
};

static const struct command_syntax syntax = {
    .introduction = "Usage: stackout view FILE... [OPTIONS] [FILTERS]\n\n"
                    "Writes a recording as one HTML page, and opens it where there is a browser.\n"
                    "The page needs no server and no network. It holds only the samples that pass\n"
                    "the filters, and has filters of its own.\n",
    .options = options,
    .option_count = COUNT_OF(options),
    .takes_files = true,
    .examples = "Examples:\n"
                "  stackout view shop.stackout\n"
                "  stackout view shop.stackout --source src -o shop.html\n",
};

struct request {
    const char *output;
    page_folders folders;
    bool opens;
};

static void request_deinit(struct request *request)
{
    array_deinit(&request->folders);
}

static struct error *take_options(const struct command_line *line, struct input *input,
                                  struct request *request)
{
    array_each (option, &line->options) {
        if (option->id == OPTION_SOURCE && !os_is_folder(option->value))
            return error_usage("--source takes a folder, and %s is none", option->value);
        if (option->id == OPTION_SOURCE)
            array_push(&request->folders, option->value);
        else if (option->id == OPTION_OUTPUT)
            request->output = option->value;
        else if (option->id == OPTION_NO_OPEN)
            request->opens = false;
        else
            TRY(input_take_option(input, option));
    }
    return input_take_operands(input, line, "the recording to view");
}

static void write_filter(struct json *json, struct page_names *names, const struct filter *filter)
{
    static const char *const flags[FILTER_SUBJECT_COUNT] = {[FILTER_PROCESS] = "process",
                                                            [FILTER_THREAD] = "thread",
                                                            [FILTER_MODULE] = "module",
                                                            [FILTER_FUNCTION] = "function"};
    json_integer(json, "frames", filter->frames);
    json_open(json, "filters", '[');
    for (size_t subject = 0; subject < FILTER_SUBJECT_COUNT; subject++) {
        array_each (pattern, &filter->patterns[subject]) {
            AUTO_FREE char *text = heap_format("--%s %s", flags[subject], *pattern);
            json_integer(json, NULL, page_string(names, text));
        }
    }
    json_close(json, ']');
    json_open(json, "times", '[');
    array_each (range, &filter->times) {
        json_open_row(json, NULL);
        json_integer(json, "from", range->from);
        json_integer(json, "to", range->to);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_facts(struct json *json, struct page_names *names, const struct input *input)
{
    const struct recording *recording = &input->tally.recording;
    json_string(json, "kind", "recording");
    json_integer(json, "target", page_string(names, recording->header.target));
    json_integer(json, "host", page_string(names, recording->header.host));
    json_integer(json, "damage", page_string(names, recording->damage));
    json_integer(json, "duration", recording->progress.duration);
    write_filter(json, names, &input->filter);
    summary_write_lines(input, json);
    page_judgements_write(names, &input->waits, json);
    json_open(json, "log", '[');
    array_each (entry, &recording->log) {
        json_open_row(json, NULL);
        json_integer(json, "time", entry->time);
        json_integer(json, "level", entry->level);
        json_integer(json, "message", page_string(names, entry->message));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_source(struct page_names *names, const page_folders *folders,
                         struct buffer *tables)
{
    if (page_source_write(names, folders, &(struct log){console_log_warnings}, tables) ||
        !folders->count)
        return;
    if (names->files.count)
        console_warning(
            "embedded no source: --source has none of the recording's files, such as %s",
            intern_get(&names->strings, names->files.items[names->files.count - 1].name));
    else
        console_warning("embedded no source: the recording has no line numbers, which --symbols "
                        "can add from debug files");
}

static struct error *make_page(const struct input *input, const struct request *request,
                               struct buffer *page)
{
    CLEANUP(buffer_deinit) struct buffer facts = {0};
    CLEANUP(buffer_deinit) struct buffer tables = {0};
    struct json json = {.text = &facts};
    struct page_names names;
    page_names_init(&names, &input->profile);
    json_open_row(&json, NULL);
    write_facts(&json, &names, input);
    struct error *error = page_samples_write(&names, &input->filter, &input->waits, &tables);
    if (!error)
        write_source(&names, &request->folders, &tables);
    page_names_finish(&names, &json, &tables);
    json_close(&json, '}');
    return error ? error : page_append(page, &facts, &tables);
}

struct error *command_view(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line = {0};
    CLEANUP(input_deinit) struct input input = {.need = INPUT_ANYTHING};
    CLEANUP(request_deinit) struct request request = {.opens = true};
    CLEANUP(buffer_deinit) struct buffer page = {0};
    TRY(options_parse(&syntax, argc, argv, &line));
    TRY(take_options(&line, &input, &request));
    TRY(input_check_output(&input, request.output));
    TRY(input_analyse(&input));
    TRY(make_page(&input, &request, &page));
    return page_output_write(request.output, input.path, &page, request.opens);
}

/* stackout view: writes a recording and the viewer into one HTML file. */
#include <string.h>
#include <strings.h>

#include "cli/commands/commands.h"
#include "cli/console.h"
#include "cli/options/input.h"
#include "cli/output.h"
#include "export/page.h"
#include "export/page/recording.h"
#include "os/browser.h"
#include "os/file_view.h"
#include "os/os.h"
#include "os/standard_input.h"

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

static bool ends_in(const char *text, size_t size, const char *suffix)
{
    return size > strlen(suffix) &&
           strncasecmp(text + size - strlen(suffix), suffix, strlen(suffix)) == 0;
}

/* The caller frees it. */
static char *default_name(const char *recording)
{
    size_t end = strlen(recording);
    while (end && strchr("/\\", recording[end - 1]))
        end--;
    size_t start = end;
    while (start && !strchr("/\\:", recording[start - 1]))
        start--;
    if (ends_in(recording + start, end - start, ".stackout"))
        end -= strlen(".stackout");
    if (strspn(recording + start, ".") >= end - start || standard_input_is_named(recording))
        return heap_string("stackout.html");
    return heap_format("%.*s.html", (int)(end - start), recording + start);
}

static struct error *write_by_default(const char *path, const struct buffer *page)
{
    CLEANUP(file_view_close) struct file_view old = {0};
    error_free(file_view_open(path, &old));
    bool is_ours = page_begins(old.bytes, old.size);
    file_view_close(&old);
    if (os_file_exists(path) && !is_ours)
        return error_add(error_new("cannot write to %s: it exists, and is no page of ours", path),
                         "name the page with -o");
    FILE *file;
    struct error *error = os_file_create_private(path, true, &file);
    if (error)
        return error_add(error_wrap(error, "cannot write to %s", path),
                         "send the page to a place that you can write to, with -o");
    fwrite(page->bytes, 1, page->size, file);
    return output_close(path, file);
}

/* With a NULL `output` the page is named after the recording, lies in the current folder and is as
 * private as a recording; it then replaces nothing but an earlier page. */
static struct error *write_page(const char *output, const char *recording,
                                const struct buffer *page, bool opens)
{
    AUTO_FREE char *path = output ? heap_string(output) : default_name(recording);
    TRY(output ? output_write(path, page) : write_by_default(path, page));
    if (strcmp(path, "-") == 0)
        return NULL;
    /* The desktop goes by the suffix, and with another one might run the file. */
    bool is_html = ends_in(path, strlen(path), ".html") || ends_in(path, strlen(path), ".htm");
    struct error *error = opens && is_html ? browser_open(path) : NULL;
    console_note("wrote %s (%.1f MB)", path, MAX((double)page->size / 1e6, 0.1));
    if (error)
        console_note("open it in any browser, or copy it to one: %s", error->lines.items[0]);
    error_free(error);
    return NULL;
}

struct error *command_view(int argc, char **argv)
{
    CLEANUP(command_line_deinit) struct command_line line = {0};
    CLEANUP(input_deinit) struct input input = {0};
    CLEANUP(request_deinit) struct request request = {.opens = true};
    CLEANUP(buffer_deinit) struct buffer page = {0};
    TRY(options_parse(&syntax, argc, argv, &line));
    TRY(take_options(&line, &input, &request));
    TRY(input_check_output(&input, request.output));
    struct query *query = input_query(&input);
    query->filter.hides_interpreters = !input.has_frames_option;
    TRY(page_of_recording(query, &request.folders, &page));
    return write_page(request.output, input.query.path, &page, request.opens);
}

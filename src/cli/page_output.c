#include "cli/page_output.h"

#include <string.h>
#include <strings.h>

#include "cli/console.h"
#include "cli/output.h"
#include "export/page.h"
#include "os/browser.h"
#include "os/file_view.h"
#include "os/os.h"
#include "os/standard_input.h"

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

struct error *page_output_write(const char *output, const char *recording,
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

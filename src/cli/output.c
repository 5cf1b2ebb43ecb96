#include "cli/output.h"

#include <errno.h>
#include <string.h>

#include "os/os.h"
#include "recording/reader.h"

static bool is_standard(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

static struct error *cannot_write(struct error *error, const char *path)
{
    error = error_wrap(error, "cannot write to %s", is_standard(path) ? "standard output" : path);
    return error_add(error, error->code == ENOSPC
                                ? "free some space, or send the output elsewhere"
                                : "send the output to a place that you can write to");
}

struct error *output_check(const char *path, const char *input_path)
{
    AUTO_FREE char *recording = recording_locate(input_path);
    if (is_standard(path))
        return NULL;
    if (os_file_is_same(path, recording))
        return error_usage("cannot write to %s: it is the recording being read", path);
    return recording_is_at(path) ? error_usage("cannot write to %s: it is a recording", path)
                                 : NULL;
}

struct error *output_open(const char *path, FILE **file)
{
    *file = stdout;
    struct error *error = is_standard(path) ? NULL : os_file_create_output(path, file);
    return error ? cannot_write(error, path) : NULL;
}

struct error *output_close(const char *path, FILE *file)
{
    bool failed = fflush(file) != 0 || ferror(file);
    int code = errno;
    failed = failed && !os_is_broken_pipe(file, code);
    clearerr(file);
    if (!is_standard(path) && fclose(file) != 0 && !failed) {
        failed = true;
        code = errno;
    }
    return failed && code != EPIPE ? cannot_write(error_system(code, "writing"), path) : NULL;
}

struct error *output_write(const char *path, const struct buffer *text)
{
    FILE *file;
    TRY(output_open(path, &file));
    if (text->size)
        os_write_text(file, (const char *)text->bytes, text->size);
    return output_close(path, file);
}

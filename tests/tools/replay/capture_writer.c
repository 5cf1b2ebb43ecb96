#include "capture_writer.h"

#include <err.h>

#include "os/os.h"

FILE *capture_create(const char *path)
{
    FILE *capture;
    struct error *error = os_file_create_private(path, true, &capture);
    if (error)
        errx(1, "cannot write %s: %s", path, error_flatten(error));
    return capture;
}

void capture_close(FILE *capture)
{
    if (fclose(capture) != 0)
        err(1, "cannot write the capture");
}

struct codec capture_begin(struct buffer *record, const char *tag)
{
    struct codec codec = {.output = record};
    codec_number(&codec, 0);
    codec_text(&codec, tag);
    return codec;
}

void capture_end(FILE *capture, struct buffer *record)
{
    uint64_t size = record->size - sizeof(size);
    memcpy(record->bytes, &size, sizeof(size));
    /* One call, since stdio locks the file for each. */
    if (fwrite(record->bytes, 1, record->size, capture) != record->size)
        err(1, "cannot write the capture");
    buffer_deinit(record);
}

void capture_answer(FILE *capture, struct answer answer, const char *question, ...)
{
    va_list arguments;
    va_start(arguments, question);
    AUTO_FREE char *text = heap_format_list(question, arguments);
    va_end(arguments);
    struct buffer record = {0};
    struct codec codec = capture_begin(&record, "answer");
    codec_text(&codec, text);
    capture_code_answer(&codec, &answer);
    capture_end(capture, &record);
}

#include "recording/amendment.h"

#include <errno.h>

#include "os/os.h"
#include "recording/writer.h"

enum {
    PIECE_SIZE = 256 << 10,
};

/* A reader keeps the records before the fault in a malformed chunk. New strings before that chunk
 * would renumber its strings, and no reader would reach new ones after it. */
struct error *amendment_check(const struct recording *recording)
{
    return recording->extent.ends_within_chunk ? error_new("%s", recording->damage) : NULL;
}

static struct error *encode(const struct amendment *amendment, struct buffer *chunks)
{
    const struct recording *recording = amendment->recording;
    struct recording_writer *writer = recording_writer_create();
    recording_writer_resume(writer, recording->extent.string_count, recording->extent.table_cost);
    array_each (number, &amendment->frames)
        recording_writer_name_frame(writer, *number, &recording->frames.items[*number].name);
    array_each (message, &amendment->log)
        recording_writer_add_log(writer, recording->progress.duration, LOG_LEVEL_INFO, *message);
    struct error *error = recording_writer_drain(writer, chunks);
    recording_writer_destroy(writer);
    return error;
}

static struct error *write_all(const void *bytes, size_t size, FILE *output)
{
    errno = 0;
    return !size || fwrite(bytes, size, 1, output) == 1 ? NULL : error_system(errno, "writing it");
}

/* Copies up to `size` bytes, and takes their number from it. */
static struct error *copy(FILE *input, uint64_t *size, FILE *output)
{
    AUTO_FREE void *piece = heap_allocate(1, PIECE_SIZE);
    for (size_t count; (count = fread(piece, 1, MIN(*size, PIECE_SIZE), input)); *size -= count)
        TRY(write_all(piece, count, output));
    return ferror(input) ? error_system(errno, "reading the recording") : NULL;
}

struct error *amendment_write(const struct amendment *amendment, FILE *output)
{
    CLEANUP(buffer_deinit) struct buffer chunks = {0};
    TRY(encode(amendment, &chunks));
    AUTO_FCLOSE FILE *input = NULL;
    TRY(os_file_open(amendment->path, &input));
    uint64_t left = amendment->recording->extent.intact_size;
    TRY(copy(input, &left, output));
    if (left)
        return error_new("the recording changed while it was read");
    TRY(write_all(chunks.bytes, chunks.size, output));
    return copy(input, &(uint64_t){UINT64_MAX}, output);
}

void amendment_deinit(struct amendment *amendment)
{
    array_deinit(&amendment->frames);
    array_each (message, &amendment->log)
        free(*message);
    array_deinit(&amendment->log);
}

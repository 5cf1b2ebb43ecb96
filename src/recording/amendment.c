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

/* The recording already has the new names, so the frames that get one count as unnamed. */
static struct stack_budget budget_before(const struct amendment *amendment)
{
    const struct recording *recording = amendment->recording;
    struct stack_budget budget = {.table_cost = recording->extent.table_cost};
    AUTO_FREE bool *is_renamed = heap_allocate(recording->frames.count, sizeof(*is_renamed));
    array_each (number, &amendment->frames)
        is_renamed[*number] = true;
    for (uint32_t number = 1; number < recording->frames.count; number++) {
        uint32_t locations = is_renamed[number] ? 0 : recording->frames.items[number].name.count;
        array_push(&budget.frames, (struct frame_use){.locations = MAX(locations, 1)});
    }
    for (size_t node = 1; node < recording->stacks.count; node++)
        stack_budget_add_node(&budget, recording->stacks.items[node].frame);
    return budget;
}

static struct error *encode(const struct amendment *amendment, struct buffer *chunks)
{
    const struct recording *recording = amendment->recording;
    struct recording_writer *writer = recording_writer_create();
    recording_writer_resume(writer, recording->extent.string_count, budget_before(amendment));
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

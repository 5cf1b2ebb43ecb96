#include "agent/upload_batch.h"

#include "base/cursor.h"
#include "export/pprof.h"
#include "os/os.h"

enum {
    /* Within the defaults of max_profile_stacktrace_samples and ingestion_burst_size_mb, in
     * Pyroscope's pkg/validation/limits.go. Its rate limit never lets more bytes through at
     * once. */
    MAX_STACKS = 16000,
    MAX_BYTES = 2000 * 1000,
    /* This bounds our memory. Each takes one to three bytes of the profile. */
    MAX_FRAMES = 1000 * 1000,
};

/* A gzip member ends with the size of what it holds. */
static uint32_t expanded_size(const struct buffer *gzip)
{
    struct cursor end = cursor_over(gzip->bytes + gzip->size - sizeof(uint32_t), sizeof(uint32_t));
    return cursor_u32(&end);
}

static struct error *pack(struct excerpt_reader *reader, uint64_t start, struct upload_batch *batch)
{
    const struct recording *recording = excerpt_reader_recording(reader);
    for (uint64_t to = UINT64_MAX;; upload_batch_deinit(batch)) {
        const excerpt_stacks *stacks;
        TRY(excerpt_read(reader, start, &to, (struct excerpt_limits){MAX_STACKS, MAX_FRAMES},
                         &stacks));
        struct time_range range = {start, MIN(to, MAX(recording->progress.duration, start))};
        *batch = (struct upload_batch){.from = recording->header.wall_time + range.from,
                                       .until = recording->header.wall_time + range.to,
                                       .period = recording->header.period,
                                       .end = to};
        if (!stacks->count)
            return NULL;
        struct export_stream stream = {0};
        struct error *error = pprof_write_excerpt(recording, range, stacks, &stream);
        batch->body = stream.bytes;
        TRY(error);
        uint32_t size = expanded_size(&batch->body);
        if (size <= MAX_BYTES || range.to - start <= MICROSECOND)
            return NULL;
        to = start + MAX((range.to - start) / (size / MAX_BYTES + 1), MICROSECOND);
    }
}

struct error *upload_batch_pack(const char *path, uint64_t start, struct upload_batch *batch)
{
    *batch = (struct upload_batch){0};
    struct excerpt_reader *reader;
    TRY(excerpt_reader_open(path, &reader));
    struct error *error = pack(reader, start, batch);
    excerpt_reader_close(reader);
    return error;
}

void upload_batch_deinit(struct upload_batch *batch)
{
    buffer_deinit(&batch->body);
}

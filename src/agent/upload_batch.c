#include "agent/parcel.h"

#include "base/cursor.h"
#include "export/pprof.h"
#include "os/os.h"

#define SHORTEST_PIECE (10 * MILLISECOND)

/* The server refuses more stacks, and its rate limit never lets more bytes through at once. */
enum {
    MOST_STACKS = 16000,
    MOST_BYTES = 2000 * 1000,
};

/* A gzip member ends with the size of what it holds. */
static uint32_t expanded_size(const struct buffer *gzip)
{
    struct cursor end = cursor_over(gzip->bytes + gzip->size - sizeof(uint32_t), sizeof(uint32_t));
    return cursor_u32(&end);
}

/* `excess` is how many times too large it is. */
static struct error *pack(const char *path, struct time_range range, struct parcel *parcel,
                          double *excess)
{
    CLEANUP(recording_set_deinit) struct recording_set set = {0};
    array_push(&set.paths, path);
    /* Each label of a sample makes a series on the server, so threads are not told apart. */
    CLEANUP(filter_deinit)
    struct filter filter = {.shows = FILTER_SHOWS_STACKS, .splits_kinds = true};
    filter_add_time(&filter, range);
    CLEANUP(tally_deinit) struct tally tally;
    TRY(tally_read(&set, &filter, NULL, &tally));
    const struct recording *recording = &tally.recording;
    uint64_t end = LESSER(range.to, GREATER(recording->progress.duration, range.from));
    *parcel = (struct parcel){.from = recording->header.wall_time + range.from,
                              .until = recording->header.wall_time + end,
                              .period = recording->header.period,
                              .end = range.to};
    *excess = (double)tally.entries.count / MOST_STACKS;
    if (!tally.entries.count || (*excess > 1 && end - range.from > SHORTEST_PIECE))
        return NULL;
    CLEANUP(profile_deinit) struct profile profile;
    TRY(profile_init(&profile, &tally, &filter, METRIC_CPU, &(struct log){log_ignore}));
    struct export_stream stream = {0};
    struct error *error =
        pprof_write(&(struct export_source){&profile, .filter = &filter}, &stream);
    parcel->body = stream.bytes;
    if (!error)
        *excess = (double)expanded_size(&parcel->body) / MOST_BYTES;
    return error;
}

struct error *parcel_pack(const char *path, uint64_t start, struct parcel *parcel)
{
    *parcel = (struct parcel){0};
    for (struct time_range range = {start, UINT64_MAX};; parcel_deinit(parcel)) {
        double excess;
        TRY(pack(path, range, parcel, &excess));
        uint64_t length = parcel->until - parcel->from;
        if (excess <= 1 || length <= SHORTEST_PIECE)
            return NULL;
        range.to = start + length / ((uint64_t)excess + 1);
    }
}

void parcel_deinit(struct parcel *parcel)
{
    buffer_deinit(&parcel->body);
}

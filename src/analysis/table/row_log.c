#include "analysis/table/row_log.h"

#include "analysis/candidates.h"

/* A row's first number is these bits, and above them its metric. */
enum {
    PACKED_IS_SAMPLE = 1,
    PACKED_IS_POLLED = 2,
    PACKED_HAS_DURATION = 4,
    PACKED_METRIC_SHIFT = 3,
};

static bool is_chosen(const struct row_sink *sink, const struct metric *metric)
{
    const struct row_log *log = CONTAINER_OF(sink, struct row_log, sink);
    if (log->choice == ROWS_WEIGHED)
        return metric->is_weighed && metric->number != METRIC_WAIT;
    return metric->declared->help || metric->number == METRIC_DISK_REQUESTS;
}

static bool may_pass(struct row_log *log, uint32_t thread)
{
    while (log->may_pass.count <= thread)
        array_push(&log->may_pass, candidate_thread_may_match(
                                       &log->recording->threads.items[log->may_pass.count],
                                       log->filter, recording_is_from_windows(log->recording)));
    return log->may_pass.items[thread];
}

static void append(struct row_sink *sink, const struct metric *metric, const struct sample_row *row)
{
    struct row_log *log = CONTAINER_OF(sink, struct row_log, sink);
    if (log->count == log->max_count || !may_pass(log, metric->groups.items[row->group].thread))
        return;
    log->count++;
    buffer_append_uleb128(&log->bytes, (uint64_t)row->metric << PACKED_METRIC_SHIFT |
                                           (row->is_sample ? PACKED_IS_SAMPLE : 0) |
                                           (row->is_polled ? PACKED_IS_POLLED : 0) |
                                           (row->duration ? PACKED_HAS_DURATION : 0));
    buffer_append_sleb128(&log->bytes, (int64_t)(row->time - log->last_time));
    buffer_append_uleb128(&log->bytes, row->group);
    buffer_append_uleb128(&log->bytes, row->value);
    if (row->duration) {
        buffer_append_uleb128(&log->bytes, row->duration);
        buffer_append_uleb128(&log->bytes, row->bytes);
    }
    log->last_time = row->time;
}

void row_log_init(struct row_log *log, enum row_choice choice, const struct recording *recording,
                  const struct filter *filter, uint64_t max_count)
{
    *log = (struct row_log){{is_chosen, append}, choice, recording, filter, .max_count = max_count};
}

void row_log_deinit(struct row_log *log)
{
    array_deinit(&log->may_pass);
    buffer_deinit(&log->bytes);
}

struct row_reader row_log_read(const struct row_log *log)
{
    return (struct row_reader){.bytes = cursor_over(log->bytes.bytes, log->bytes.size)};
}

const struct sample_row *row_reader_next(struct row_reader *reader)
{
    struct cursor *bytes = &reader->bytes;
    struct sample_row *row = &reader->row;
    if (!bytes->left)
        return NULL;
    uint64_t head = cursor_uleb128(bytes);
    row->metric = (uint16_t)(head >> PACKED_METRIC_SHIFT);
    row->is_sample = head & PACKED_IS_SAMPLE;
    row->is_polled = head & PACKED_IS_POLLED;
    row->time += (uint64_t)cursor_sleb128(bytes);
    row->group = (uint32_t)cursor_uleb128(bytes);
    row->value = cursor_uleb128(bytes);
    row->duration = head & PACKED_HAS_DURATION ? cursor_uleb128(bytes) : 0;
    row->bytes = head & PACKED_HAS_DURATION ? cursor_uleb128(bytes) : 0;
    return row;
}

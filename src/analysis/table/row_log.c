#include "analysis/table/row_log.h"

#include "analysis/candidates.h"

/* A row's first number is these bits, and above them its metric. */
enum {
    PACKED_IS_SAMPLE = 1,
    PACKED_IS_POLLED = 2,
    PACKED_HAS_DURATION = 4,
    PACKED_METRIC_SHIFT = 3,
    MAX_PACKED_SIZE = 9 * 10, /* nine numbers of up to ten bytes */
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

static uint8_t *pack(uint8_t *next, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *next++ = (uint8_t)(value | 0x80);
    *next++ = (uint8_t)value;
    return next;
}

static void append(struct row_sink *sink, const struct metric *metric, const struct sample_row *row)
{
    struct row_log *log = CONTAINER_OF(sink, struct row_log, sink);
    const struct sample_group *key = &metric->groups.items[row->group];
    if (log->count == log->max_count || !may_pass(log, key->thread))
        return;
    log->count++;
    uint8_t *next = buffer_extend(&log->bytes, MAX_PACKED_SIZE);
    next = pack(next, (uint64_t)row->metric << PACKED_METRIC_SHIFT |
                          (row->is_sample ? PACKED_IS_SAMPLE : 0) |
                          (row->is_polled ? PACKED_IS_POLLED : 0) |
                          (row->duration ? PACKED_HAS_DURATION : 0));
    /* Times are nearly in order, so they differ from the last one only in their low bits. */
    next = pack(next, row->time ^ log->last_time);
    next = pack(next, row->value);
    next = pack(next, key->thread);
    next = pack(next, key->stack);
    next = pack(next, (uint64_t)key->flags << 8 | key->end);
    if (row->duration) {
        next = pack(next, row->duration);
        next = pack(next, row->bytes);
        next = pack(next, row->group);
    }
    log->bytes.size = (size_t)(next - log->bytes.bytes);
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

static void unpack(struct row_reader *reader, struct logged_row *logged)
{
    struct cursor *bytes = &reader->bytes;
    struct sample_row *row = &logged->row;
    uint64_t head = cursor_uleb128(bytes);
    row->metric = (uint16_t)(head >> PACKED_METRIC_SHIFT);
    row->is_sample = head & PACKED_IS_SAMPLE;
    row->is_polled = head & PACKED_IS_POLLED;
    row->time = reader->last_time ^= cursor_uleb128(bytes);
    row->value = cursor_uleb128(bytes);
    logged->key.thread = (uint32_t)cursor_uleb128(bytes);
    logged->key.stack = (uint32_t)cursor_uleb128(bytes);
    uint64_t flags_and_end = cursor_uleb128(bytes);
    logged->key.flags = (uint16_t)(flags_and_end >> 8);
    logged->key.end = (uint8_t)flags_and_end;
    bool has_duration = head & PACKED_HAS_DURATION;
    row->duration = has_duration ? cursor_uleb128(bytes) : 0;
    row->bytes = has_duration ? cursor_uleb128(bytes) : 0;
    row->group = has_duration ? (uint32_t)cursor_uleb128(bytes) : 0;
}

void row_reader_unpack(struct row_reader *reader)
{
    reader->next = reader->count = 0;
    while (reader->bytes.left && reader->count < COUNT_OF(reader->rows))
        unpack(reader, &reader->rows[reader->count++]);
}

/* Keeps single rows of a sample table, for the outputs that have a time axis. Its size follows the
 * length of the recording, so rows are packed as LEB128 numbers, in about twelve bytes each. Each
 * has its own key, since looking up its group among millions would miss the cache. */
#pragma once

#include "analysis/table/sample_table.h"
#include "base/buffer.h"
#include "base/cursor.h"

enum row_choice {
    ROWS_NONE,
    ROWS_WEIGHED, /* of the weighed metric; waits are left out, since their timeline has them */
    ROWS_ALL,     /* of every metric that can be weighed, and the disk requests */
};

/* A zeroed log is empty. */
struct row_log {
    struct row_sink sink;
    enum row_choice choice;
    const struct recording *recording;
    const struct filter *filter;
    uint64_t max_count;
    ARRAY(bool) may_pass; /* by thread */
    struct buffer bytes;
    uint64_t last_time;
    uint64_t count;
};

/* Borrows the recording, which is yet to be read, and the filter. Rows of threads that cannot pass
 * the filter are left out, and so are all after the first `max_count`. */
void row_log_init(struct row_log *log, enum row_choice choice, const struct recording *recording,
                  const struct filter *filter, uint64_t max_count);
void row_log_deinit(struct row_log *log);

struct logged_row {
    struct sample_row row;   /* its `group` is set only if it has a duration */
    struct sample_group key; /* the row's thread, stack, end and flags */
};

/* It unpacks many rows at a time, so that the cache misses of the caller's loop can overlap. */
struct row_reader {
    struct cursor bytes;
    uint64_t last_time;
    struct logged_row rows[128];
    size_t count;
    size_t next;
};

/* Rows come in the order of the recording. */
struct row_reader row_log_read(const struct row_log *log);

void row_reader_unpack(struct row_reader *reader);

/* NULL after the last. The result lasts until the next call. */
static inline const struct logged_row *row_reader_next(struct row_reader *reader)
{
    if (reader->next == reader->count)
        row_reader_unpack(reader);
    return reader->count ? &reader->rows[reader->next++] : NULL;
}

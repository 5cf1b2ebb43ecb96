/* Keeps single rows of a sample table, for the outputs that have a time axis. Its size follows the
 * length of the recording, so rows are packed as LEB128 numbers, in about ten bytes each. */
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

struct row_reader {
    struct cursor bytes;
    struct sample_row row;
};

/* Rows come in the order of the recording. */
struct row_reader row_log_read(const struct row_log *log);

/* NULL after the last. The result lasts until the next call. */
const struct sample_row *row_reader_next(struct row_reader *reader);

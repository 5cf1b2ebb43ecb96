/* Reports the collections of one Go process, from the rings in which its runtime keeps the last
 * 256. A cycle stops the world twice, and the runtime keeps only the total and the time of the
 * second. */
#pragma once

#include "runtime/go/binary.h"
#include "runtime/runtime.h"

struct go_pauses {
    const struct runtime_host *host;
    struct go_memstats at; /* in the process; zeroed if the pauses cannot be read */
    bool has_sent_mark;
    uint32_t cycles; /* these two are as of the last poll */
    uint64_t total;
    uint64_t polled_at;
    int64_t clock_offset; /* the least by which our clock has been ahead of the runtime's */
};

/* It borrows the host, and reads the binary only now. */
void go_pauses_init(struct go_pauses *pauses, const struct runtime_host *host,
                    const struct go_binary *binary);

void go_pauses_poll(struct go_pauses *pauses);

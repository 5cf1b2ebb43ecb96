/* A recording as pprof, in pieces that a Pyroscope server takes under its default limits. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct upload_batch {
    struct buffer body; /* empty if that stretch has no samples */
    uint64_t from;      /* these two are nanoseconds since 1970 */
    uint64_t until;
    uint64_t period;
    uint64_t end; /* where in the recording the next piece starts, or UINT64_MAX after the last */
};

/* Packs as much as fits, from that time of the recording on. Its memory does not grow with the
 * recording's stacks. The batch needs upload_batch_deinit in any case. */
MUST_CHECK struct error *upload_batch_pack(const char *path, uint64_t start,
                                           struct upload_batch *batch);
void upload_batch_deinit(struct upload_batch *batch);

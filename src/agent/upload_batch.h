/* A recording as pprof, in pieces that a Pyroscope server takes under its default limits. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct parcel {
    struct buffer body; /* empty if that stretch has no samples */
    uint64_t from;      /* these two are nanoseconds since 1970 */
    uint64_t until;
    uint64_t period;
    uint64_t end; /* where in the recording the next piece starts, or UINT64_MAX after the last */
};

/* Packs as much as fits, from that time of the recording on. It needs parcel_deinit in any case. */
MUST_CHECK struct error *parcel_pack(const char *path, uint64_t start, struct parcel *parcel);
void parcel_deinit(struct parcel *parcel);

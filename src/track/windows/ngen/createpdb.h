/* Runs `ngen.exe createpdb` on one image, which it can do only on the machine that compiled it. */
#pragma once

#include <stdatomic.h>

#include "base/buffer.h"
#include "track/windows/ngen/native_image.h"

/* Shared by the runs of one collection. Any thread may set the first three members. */
struct createpdb_schedule {
    _Atomic uint64_t sampling_end; /* on the clock of os_monotonic_time; 0 until then */
    _Atomic uint64_t deadline;     /* likewise; 0 for none but the usual */
    atomic_bool is_cancelled;
    bool is_starved; /* a run did not finish at low priority */
};

/* Appends the PDB. It returns at most half a minute after the sampling's end. The error is the
 * cause and the remedy. */
MUST_CHECK struct error *createpdb_run(const struct native_image *image,
                                       struct createpdb_schedule *schedule, struct buffer *pdb);

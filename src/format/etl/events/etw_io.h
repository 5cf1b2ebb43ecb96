/* Reads the records of disks and of calls to file systems. It notes each read and write of a disk,
 * and tells the schedule which file a thread is busy with. Start from the first member. */
#pragma once

#include "format/etl/events/etw_schedule.h"

struct etw_io {
    struct etw_schedule *schedule; /* borrowed, with its notes and its files */
    struct map issuers;            /* a disk's IRP -> its thread's id plus one */
    struct map pending;            /* the same -> the number of its note */
    struct map callers;            /* a file system's IRP -> its thread's id */
};

/* False means a malformed record. Each adds one note at most. */
bool etw_io_read_disk(struct etw_io *io, const struct etw_record *record);
bool etw_io_read_file(struct etw_io *io, const struct etw_record *record);

/* For the first of two passes. The first says whether the record completes a read or a write. */
bool etw_io_preview_disk(struct etw_io *io, const struct etw_record *record);
void etw_io_preview_file(struct etw_io *io, const struct etw_record *record);

void etw_io_deinit(struct etw_io *io);

/* Parses the records of the classes DiskIo and FileIo. It queues an event for each read and write
 * of a disk, and tells the scheduler model which file a thread is using. Set `schedule` and zero
 * the rest. */
#pragma once

#include "format/etl/events/etw_schedule.h"

struct etw_io {
    struct etw_schedule *schedule; /* borrowed, with its queue and its files */
    struct map issuers;            /* a disk's IRP -> its thread's id plus one */
    struct map pending;            /* the same -> the number of its deferred event */
    struct map callers;            /* a file system's IRP -> its thread's id */
};

/* False means a malformed record. Each adds one deferred event at most. */
bool etw_io_read_disk(struct etw_io *io, const struct etw_record *record);
bool etw_io_read_file(struct etw_io *io, const struct etw_record *record);

/* For the first of two passes. The first says whether the record completes a read or a write. */
bool etw_io_preview_disk(struct etw_io *io, const struct etw_record *record);
void etw_io_preview_file(struct etw_io *io, const struct etw_record *record);

void etw_io_deinit(struct etw_io *io);

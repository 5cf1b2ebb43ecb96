/* Counts what Windows dropped when its buffers were full.
 *
 * Its counts are of the whole machine's events, of every kind. So the target's lost samples are an
 * estimate: they are taken to be as frequent among the lost events as among those that arrived. */
#pragma once

#include <stdint.h>

#include "base/log.h"
#include "model/run.h"

struct etw_losses {
    uint64_t records; /* that arrived */
    uint64_t bytes;   /* that those took */
    uint64_t samples; /* of the target, among them */
    uint64_t lost_events;
    uint64_t late_events; /* of a live session: those that came too late to be put in order */
    uint64_t lost_buffers;
    uint64_t buffer_size;
    uint64_t unreadable_bytes; /* of a damaged file */
};

/* At least 1 if anything was lost. */
uint64_t etw_losses_samples(const struct etw_losses *losses);

/* Warns if anything was lost. */
void etw_losses_report(const struct etw_losses *losses, struct switch_gaps gaps, struct log *log);

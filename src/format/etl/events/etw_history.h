/* Reorders a whole trace's metadata, so that each thing starts before the samples that need it. */
#pragma once

#include "format/etl/events/etw_metadata.h"

/* A thing that first appears in a rundown or at its end is backdated to its earliest possible
 * start: the start of its process, or the end of whatever had its id or its addresses before. If
 * that end was lost, the time between the two belongs to neither. Repeats are dropped. So are the
 * ends of processes and threads, which run on in the kernel for a while. */
void etw_history_rewrite(struct etw_metadata *metadata);

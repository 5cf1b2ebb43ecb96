/* Lists the processes of a whole trace, with their samples. */
#pragma once

#include "format/etl/events/etw_decoder.h"
#include "format/etl/events/etw_metadata.h"

/* `samples` counts them by tid. Those of a reused id count for each process that had it. */
etw_processes etw_processes_list(const struct etw_metadata *metadata, const struct map *samples);

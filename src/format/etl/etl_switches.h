/* Reads one CPU's batches of compact context switches ahead of the other records, and gives each
 * switch as an ordinary record of its own time.
 *
 * A batch is logged at the switch after its last, seconds later perhaps. A switch's incoming thread
 * is the next one's outgoing thread. It is ETW_UNKNOWN_THREAD where the next batch is missing, as
 * the last of each CPU is when the trace stops. */
#pragma once

#include "format/etl/etl_index.h"

struct etl_switches;

/* `first` is the CPU's first buffer. It borrows both. */
struct etl_switches *etl_switches_create(const struct etl_index *index,
                                         const struct etl_index_entry *first);

/* Accepts NULL. */
void etl_switches_destroy(struct etl_switches *switches);

/* False after the last. The record lasts until the next call. */
bool etl_switches_next(struct etl_switches *switches, struct etw_record *record);

/* Parses the records of processes, threads, images, .NET methods and the machine. */
#pragma once

#include "format/etl/events/etw_metadata.h"

/* False if the record is of a kind that is read here, and malformed. */
bool etw_metadata_read(struct etw_metadata *metadata, enum etw_provider provider,
                       const struct etw_record *record);

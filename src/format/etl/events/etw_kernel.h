/* Parses the records of processes, threads, images, .NET methods and the machine. */
#pragma once

#include "format/etl/events/etw_facts.h"

/* False if the record is of a kind that is read here, and malformed. */
bool etw_facts_read(struct etw_facts *facts, enum etw_provider provider,
                    const struct etw_record *record);

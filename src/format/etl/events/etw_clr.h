/* Reads the .NET runtime's records of methods, of the modules that they belong to, and of garbage
 * collections and exceptions. */
#pragma once

#include "format/etl/events/etw_metadata.h"

/* False means a malformed record. A method's module may get its name only from a later record. */
bool etw_clr_read(struct etw_metadata *metadata, bool is_rundown, const struct etw_record *record);

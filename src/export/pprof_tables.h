/* The tables that a pprof profile's samples refer to: strings, mappings, functions and locations.
 * Each entry is appended to the profile when it is first asked for. */
#pragma once

#include "analysis/catalog.h"
#include "base/buffer.h"
#include "base/intern.h"

/* The fields of a Profile, in proto/profile.proto of google/pprof. */
enum pprof_field {
    PPROF_SAMPLE_TYPE = 1,
    PPROF_SAMPLE = 2,
    PPROF_MAPPING = 3,
    PPROF_LOCATION = 4,
    PPROF_FUNCTION = 5,
    PPROF_STRING = 6,
    PPROF_TIME = 9,
    PPROF_DURATION = 10,
    PPROF_PERIOD_TYPE = 11,
    PPROF_PERIOD = 12,
    PPROF_COMMENT = 13,
    PPROF_DEFAULT_SAMPLE_TYPE = 14,
};

/* Start from the first four, of which it borrows three. */
struct pprof_tables {
    const struct recording *recording;
    const struct catalog *catalog;
    struct buffer *profile;
    /* Pyroscope erases the addresses in a mapping that has has_functions, while pprof looks up all
     * the names again in one that lacks it. With this, one nameless frame clears the flag. Without,
     * only a module with no name at all lacks it. */
    bool keeps_nameless_addresses;
    struct intern_table strings;
    struct intern_table locations; /* by the frame and its levels */
    struct map functions;          /* (function, file's string) -> id */
    struct map mappings;           /* (recording's module, catalog's module) -> id */
    ARRAY(uint64_t) starts;        /* of the mappings, by their id less one */
};

/* Writes the mappings. For each of the recording's frames, `weights` is 0 if no sample has it, and
 * otherwise ranks its module. */
void pprof_tables_begin(struct pprof_tables *tables, const uint64_t *weights);
void pprof_tables_deinit(struct pprof_tables *tables);

/* Tools print these strings on terminals, so the table has them as visible text. */
uint32_t pprof_tables_string(struct pprof_tables *tables, const char *text);

/* The id of a location: a frame with some of its levels of inlining, the innermost first. Level 0
 * is the function that holds the code. */
uint32_t pprof_tables_location(struct pprof_tables *tables, uint32_t frame, const uint32_t *levels,
                               size_t count);

/* The same for one of the catalog's labels, such as FUNCTION_TRUNCATED. */
uint32_t pprof_tables_label(struct pprof_tables *tables, uint32_t function);

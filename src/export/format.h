/* The descriptor of a format of `stackout export`. A format is one file that defines one of these,
 * and one line in formats.c. */
#pragma once

#include "export/source.h"
#include "export/stream.h"
#include "report/query.h"

struct export_format {
    const char *name;
    const char *help;
    struct query_needs needs;
    bool is_binary;
    bool has_call_counts; /* whatever the metric */
    struct error *(*write)(const struct export_source *source, struct export_stream *stream);
};

/* The needs of a format with a time axis, for tracks.h. */
#define EXPORT_NEEDS_OF_TRACKS \
    { \
        AGGREGATE_BY_BOTH, .other_metrics = true, .waits = true, .all_spans = true, \
                           .rows = ROWS_WEIGHED, .skips_tree = true \
    }

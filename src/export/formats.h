/* The list of export formats, and running one. */
#pragma once

#include "export/format.h"

/* In the order of the help. */
extern const struct export_format *const export_formats[];
extern const size_t export_format_count;

/* Runs the query for the format, and writes it. The caller flushes the stream. */
MUST_CHECK struct error *export_run(const struct export_format *format, struct query *query,
                                    struct export_stream *stream);

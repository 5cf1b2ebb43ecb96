/* The .etl files of one trace, and the check that they belong together. */
#pragma once

#include "base/log.h"
#include "format/etl/etl_file.h"

/* It owns all three. */
struct trace_part {
    char *name; /* for messages */
    FILE *stream;
    struct etl_file *file;
    bool is_optional; /* it was only found beside a file that the user named */
};

typedef ARRAY(struct trace_part) trace_parts;

/* All must be of one boot of one machine, and close in time. An optional part that is not is
 * removed, with a warning. The first part must not be optional. They end up in order of time. */
MUST_CHECK struct error *trace_parts_check(trace_parts *parts, struct log *log);

void trace_part_deinit(struct trace_part *part);

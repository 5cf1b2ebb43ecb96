/* Turns an ETW trace into a recording. */
#pragma once

#include "base/error.h"
#include "import/process_filter.h"
#include "symbol/search.h"

struct import_options {
    const char *const *traces; /* the files of one trace; at least one */
    size_t trace_count;
    const char *path;
    bool replace;
    struct process_chooser *chooser; /* NULL to keep every process */
    struct symbol_search search;     /* its log and its bundle are set here */
};

/* Warnings also go to `console`, from any thread. A failure before the first sample leaves no file,
 * and a trace with nothing to show is one. `has_samples` is false if it has only .NET's reports. */
MUST_CHECK struct error *import_run(const struct import_options *options, struct log *console,
                                    bool *has_samples);

/* Turns an ETW trace into a recording. */
#pragma once

#include "base/error.h"
#include "format/etl/events/etw_decoder.h"
#include "symbol/search.h"

struct process_chooser {
    const char *description; /* of those that it chooses, such as "w3wp.exe" */
    /* Removes the processes that are not wanted. It fails if none would be left. With
     * `needs_samples`, a process without CPU samples counts as absent. */
    struct error *(*choose)(struct process_chooser *chooser, etw_processes *processes,
                            bool needs_samples);
};

struct import_options {
    const char *const *traces; /* the files of one trace; at least one */
    size_t trace_count;
    const char *path;
    bool replace;
    struct process_chooser *chooser; /* NULL to keep every process */
    struct symbol_search search;     /* its log and its bundle are set here */
};

/* Warnings also go to `console`, from any thread. A failure before the first sample leaves no file,
 * and a trace without samples is one. */
MUST_CHECK struct error *import_run(const struct import_options *options, struct log *console);

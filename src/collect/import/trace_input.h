/* The file that is to be imported: a trace, or a zip archive with a trace and its PDBs. */
#pragma once

#include <pthread.h>

#include "format/zip/zip_file.h"
#include "symbol/search.h"

struct trace_input {
    FILE *trace;
    FILE *archive; /* NULL unless the trace came out of one */
    struct zip_file zip;
    struct file_bundle bundle; /* the archive's files */
    pthread_mutex_t lock;
    struct log *log;
};

/* A trace in an archive or a pipe is copied to a scratch file, whose path starts with
 * `scratch_stem`. It borrows the log. Call deinit after a failure too. The error lacks a headline.
 */
MUST_CHECK struct error *trace_input_init(struct trace_input *input, const char *path,
                                          const char *scratch_stem, struct log *log);
void trace_input_deinit(struct trace_input *input);

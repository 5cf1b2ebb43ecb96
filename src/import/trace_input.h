/* The files that are to be imported: traces, zip archives of traces and their PDBs, and what lies
 * beside those. */
#pragma once

#include <pthread.h>

#include "format/etl/etl_merge.h"
#include "format/zip/zip_file.h"
#include "import/trace_parts.h"
#include "os/folder.h"
#include "symbol/search.h"

struct trace_input {
    struct etl_merge records;
    trace_parts parts;
    ARRAY(struct zip_file) archives; /* it owns their streams */
    struct file_bundle bundle;       /* their files */
    folder_names pdb_folders;
    folder_names opened; /* the paths */
    const char *output;
    pthread_mutex_t lock;
    struct log *log;
};

/* A trace in an archive or a pipe is copied to a scratch file beside `output`, which may not be one
 * of the files. It borrows that and the log. Call deinit after a failure too. */
MUST_CHECK struct error *trace_input_init(struct trace_input *input, const char *const *paths,
                                          size_t count, const char *output, struct log *log);
void trace_input_deinit(struct trace_input *input);

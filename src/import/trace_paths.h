/* Finds the files and folders that belong with a trace by their names, as PerfView does. */
#pragma once

#include "os/folder.h"

/* Whether it is a folder with a name such as X.etl.NGENPDB. */
bool trace_paths_is_pdb_folder(const char *path);

/* "X" for X.etl, X.etl.zip and the parts of X. The caller frees it. */
NEVER_NULL char *trace_paths_stem(const char *path);

/* Each of these adds paths that lie beside the trace, in order, which the caller frees. The parts
 * are X.etl, X.kernel*.etl, X.clr*.etl and X.user*.etl, the trace itself included. */
void trace_paths_add_parts(const char *path, folder_names *parts);
void trace_paths_add_pdb_folders(const char *path, folder_names *folders);

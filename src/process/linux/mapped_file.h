/* Opens the very file that a process mapped, though it may since have been replaced or deleted, and
 * may lie in another mount namespace. */
#pragma once

#include <sys/stat.h>

#include "base/map.h"
#include "model/event.h"

/* The root directories of the processes seen so far. They stay open, so that the files of a process
 * that has exited can still be found. A zeroed table is empty. */
struct root_table {
    struct map descriptors;
};

/* The thread's root, which the table owns, or -1. */
int root_table_find(struct root_table *table, uint32_t tid);

/* Closes the descriptors that are not among the keys of `kept`. */
void root_table_narrow(struct root_table *table, const struct map *kept);
void root_table_deinit(struct root_table *table);

/* Returns a descriptor that the caller closes, or a negative errno: -ESTALE if only some other file
 * is left under that name. `root` may be -1. `time` is when the process had the file mapped. */
int mapped_file_open(uint32_t tid, int root, const struct mapping_event *mapping, uint64_t time,
                     struct stat *status);

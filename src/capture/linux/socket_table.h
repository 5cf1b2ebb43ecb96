/* Finds a socket's addresses by its inode, in the lists of /proc/PID/net. A zeroed one is ready. */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "capture/linux/record_file.h"

struct socket_table {
    struct map sockets; /* by inode */
    struct arena storage;
    uint64_t next_reading;
};

/* Fills in the rest of a socket whose inode is set, as far as it is known. The lists are slow to
 * read, so one that is younger than the last reading may stay unknown for a while. */
void socket_table_describe(struct socket_table *table, uint32_t tid, struct record_file *file);

void socket_table_deinit(struct socket_table *table);

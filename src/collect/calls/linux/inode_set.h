/* The inodes behind one binary. A uprobe belongs to an inode, and a process may have mapped any of
 * them: overlayfs shows a file and its copies under one number, as do snapshots. Each gets the
 * probes, but none twice, which would double the counts. A zeroed set is empty. */
#pragma once

#include <stddef.h>

#include "process/linux/overlay.h"

enum {
    MAX_INODES = 8,
};

struct inode_set {
    struct {
        int fd;
        struct overlay_mount mount;
    } items[MAX_INODES + 1]; /* the lower file always has room */
    size_t count;
    bool has_searched_lower;
};

/* Takes over a descriptor of the binary, which was opened through that thread. The first stays
 * open. */
void inode_set_add(struct inode_set *inodes, int fd, uint32_t tid);

/* Fills `fds`, which has room for MAX_INODES + 1, with the inodes that are distinct now, and
 * returns how many. The thread has the binary under that path. */
size_t inode_set_list(struct inode_set *inodes, const char *path, uint32_t tid, int *fds);

void inode_set_deinit(struct inode_set *inodes);

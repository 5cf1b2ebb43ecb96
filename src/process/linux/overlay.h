/* Finds the file in a lower layer of overlayfs that a file of the overlay stands for.
 *
 * A change such as chmod copies a file up. From then on every name for it leads to the copy, even
 * /proc/PID/map_files, while the processes that had it mapped keep the lower one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* It is zeroed for a file that is on no overlay. */
struct overlay_mount {
    char *root;    /* the folder of the overlay that the mount shows; NULL if it was not found */
    char *options; /* as in mountinfo */
    bool is_overlay;
    bool may_share_data; /* with metacopy, a copy keeps the lower file's pages */
};

/* Of an open file, as the thread sees its mount. */
void overlay_mount_init(struct overlay_mount *mount, int fd, uint32_t tid);
void overlay_mount_deinit(struct overlay_mount *mount);

/* Returns a descriptor that the caller closes, or -1 if no layer within our reach has the file with
 * its size and time of modification. `path` is its name in any mount namespace. */
int overlay_open_lower(const struct overlay_mount *mount, int fd, const char *path, uint32_t tid);

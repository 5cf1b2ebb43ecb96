#include "collect/calls/linux/copies.h"

#include <sys/stat.h>
#include <unistd.h>

static bool has_same_ctime(const struct stat *one, const struct stat *other)
{
    return one->st_ctim.tv_sec == other->st_ctim.tv_sec &&
           one->st_ctim.tv_nsec == other->st_ctim.tv_nsec;
}

/* An overlay has a device of its own, but shows the time of change of the inode behind it. */
static bool may_be_same(const struct copies *copies, size_t one, size_t other)
{
    const struct overlay_mount *mounts[] = {&copies->items[one].mount, &copies->items[other].mount};
    struct stat first;
    struct stat second;
    if (mounts[0]->may_share_data || mounts[1]->may_share_data ||
        fstat(copies->items[one].fd, &first) != 0 || fstat(copies->items[other].fd, &second) != 0)
        return true;
    if (!mounts[0]->is_overlay && !mounts[1]->is_overlay)
        return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
    return has_same_ctime(&first, &second);
}

static bool repeats_earlier(const struct copies *copies, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++) {
        if (may_be_same(copies, earlier, index))
            return true;
    }
    return false;
}

static void push(struct copies *copies, int fd, uint32_t tid)
{
    copies->items[copies->count].fd = fd;
    overlay_mount_init(&copies->items[copies->count++].mount, fd, tid);
}

static void pop(struct copies *copies)
{
    close(copies->items[--copies->count].fd);
    overlay_mount_deinit(&copies->items[copies->count].mount);
}

/* The usual case, which saves reading the mounts again. */
static bool is_first_again(const struct copies *copies, int fd)
{
    struct stat first;
    struct stat added;
    return copies->count && fstat(copies->items[0].fd, &first) == 0 && fstat(fd, &added) == 0 &&
           first.st_dev == added.st_dev && has_same_ctime(&first, &added);
}

void inode_set_add(struct copies *copies, int fd, uint32_t tid)
{
    if (copies->count >= MAX_COPIES || is_first_again(copies, fd)) {
        close(fd);
        return;
    }
    push(copies, fd, tid);
    if (repeats_earlier(copies, copies->count - 1))
        pop(copies);
}

/* It is kept even while it is the same, since the file may be copied up at any time. */
static void find_lower(struct copies *copies, const char *path, uint32_t tid)
{
    for (size_t index = 0; index < copies->count && !copies->has_searched_lower; index++) {
        const struct overlay_mount *mount = &copies->items[index].mount;
        if (mount->may_share_data || !mount->is_overlay)
            continue;
        copies->has_searched_lower = true;
        int lower = overlay_open_lower(mount, copies->items[index].fd, path, tid);
        if (lower >= 0)
            push(copies, lower, tid);
    }
}

size_t copies_list(struct copies *copies, const char *path, uint32_t tid, int *fds)
{
    find_lower(copies, path, tid);
    size_t count = 0;
    for (size_t index = 0; index < copies->count; index++) {
        if (!repeats_earlier(copies, index))
            fds[count++] = copies->items[index].fd;
    }
    return count;
}

void inode_set_deinit(struct copies *copies)
{
    while (copies->count)
        pop(copies);
}

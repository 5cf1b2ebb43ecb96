#include "collect/calls/linux/inode_set.h"

#include <sys/stat.h>
#include <unistd.h>

static bool has_same_ctime(const struct stat *one, const struct stat *other)
{
    return one->st_ctim.tv_sec == other->st_ctim.tv_sec &&
           one->st_ctim.tv_nsec == other->st_ctim.tv_nsec;
}

/* An overlay has a device of its own, but shows the time of change of the inode behind it. */
static bool may_be_same(const struct inode_set *inodes, size_t one, size_t other)
{
    const struct overlay_mount *mounts[] = {&inodes->items[one].mount, &inodes->items[other].mount};
    struct stat first;
    struct stat second;
    if (mounts[0]->may_share_data || mounts[1]->may_share_data ||
        fstat(inodes->items[one].fd, &first) != 0 || fstat(inodes->items[other].fd, &second) != 0)
        return true;
    if (!mounts[0]->is_overlay && !mounts[1]->is_overlay)
        return first.st_dev == second.st_dev && first.st_ino == second.st_ino;
    return has_same_ctime(&first, &second);
}

static bool repeats_earlier(const struct inode_set *inodes, size_t index)
{
    for (size_t earlier = 0; earlier < index; earlier++) {
        if (may_be_same(inodes, earlier, index))
            return true;
    }
    return false;
}

static void push(struct inode_set *inodes, int fd, uint32_t tid)
{
    inodes->items[inodes->count].fd = fd;
    overlay_mount_init(&inodes->items[inodes->count++].mount, fd, tid);
}

static void pop(struct inode_set *inodes)
{
    close(inodes->items[--inodes->count].fd);
    overlay_mount_deinit(&inodes->items[inodes->count].mount);
}

/* The usual case, which saves reading the mounts again. */
static bool is_first_again(const struct inode_set *inodes, int fd)
{
    struct stat first;
    struct stat added;
    return inodes->count && fstat(inodes->items[0].fd, &first) == 0 && fstat(fd, &added) == 0 &&
           first.st_dev == added.st_dev && has_same_ctime(&first, &added);
}

void inode_set_add(struct inode_set *inodes, int fd, uint32_t tid)
{
    if (inodes->count >= MAX_INODES || is_first_again(inodes, fd)) {
        close(fd);
        return;
    }
    push(inodes, fd, tid);
    if (repeats_earlier(inodes, inodes->count - 1))
        pop(inodes);
}

/* It is kept even while it is the same, since the file may be copied up at any time. */
static void find_lower(struct inode_set *inodes, const char *path, uint32_t tid)
{
    for (size_t index = 0; index < inodes->count && !inodes->has_searched_lower; index++) {
        const struct overlay_mount *mount = &inodes->items[index].mount;
        if (mount->may_share_data || !mount->is_overlay)
            continue;
        inodes->has_searched_lower = true;
        int lower = overlay_open_lower(mount, inodes->items[index].fd, path, tid);
        if (lower >= 0)
            push(inodes, lower, tid);
    }
}

size_t inode_set_list(struct inode_set *inodes, const char *path, uint32_t tid, int *fds)
{
    find_lower(inodes, path, tid);
    size_t count = 0;
    for (size_t index = 0; index < inodes->count; index++) {
        if (!repeats_earlier(inodes, index))
            fds[count++] = inodes->items[index].fd;
    }
    return count;
}

void inode_set_deinit(struct inode_set *inodes)
{
    while (inodes->count)
        pop(inodes);
}

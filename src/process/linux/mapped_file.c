#include "process/linux/mapped_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/vfs.h>

#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/proc.h"

int root_table_find(struct root_table *table, uint32_t tid)
{
    struct stat root;
    struct stat mounts;
    if (stat(proc_path(tid, "root").text, &root) != 0 ||
        stat(proc_path(tid, "ns/mnt").text, &mounts) != 0)
        return -1;
    uint64_t place = (uint64_t)mounts.st_ino << 32 ^ root.st_dev;
    uint64_t known = map_get(&table->descriptors, place, root.st_ino);
    if (known)
        return (int)known - 1;
    /* A target that makes roots without end must leave us descriptors for other work. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || table->descriptors.count >= limit.rlim_cur / 8)
        return -1;
    int fd = open(proc_path(tid, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        map_put(&table->descriptors, place, root.st_ino, (uint64_t)fd + 1);
    return fd;
}

void root_table_narrow(struct root_table *table, const struct map *kept)
{
    CLEANUP(map_deinit) struct map old = table->descriptors;
    table->descriptors = (struct map){0};
    map_each (entry, &old) {
        if (map_get(kept, entry->value - 1, 0))
            map_put(&table->descriptors, entry->first, entry->second, entry->value);
        else
            close((int)entry->value - 1);
    }
}

void root_table_deinit(struct root_table *table)
{
    root_table_narrow(table, &(struct map){0});
    map_deinit(&table->descriptors);
}

/* An inode's number is reused, and its contents can be overwritten. */
static bool was_written_since(const struct stat *status, uint64_t time)
{
    uint64_t now = os_wall_time();
    uint64_t written =
        (uint64_t)status->st_mtim.tv_sec * SECOND + (uint64_t)status->st_mtim.tv_nsec;
    return written > now - (os_monotonic_time() - time) && written <= now;
}

/* Closes the descriptor unless it is the mapped file. */
static int confirm(int fd, const struct mapping_event *mapping, uint64_t time, struct stat *status)
{
    if (fd < 0)
        return fd;
    struct statfs system;
    /* An overlay may show another inode number than the layer that the kernel maps. */
    bool same = fstat(fd, status) == 0 &&
                (status->st_ino == mapping->inode ||
                 ((uint32_t)status->st_ino == mapping->inode && fstatfs(fd, &system) == 0 &&
                  system.f_type == OVERLAYFS_SUPER_MAGIC));
    if (same && !was_written_since(status, time))
        return fd;
    close(fd);
    return -ESTALE;
}

/* Opens a path that leads from our own root through that one, where we may see other mounts. */
static int open_through_root(int root, const char *path)
{
    char name[32];
    snprintf(name, sizeof(name), "fd/%d", root);
    AUTO_FREE char *prefix = proc_read_link((uint32_t)getpid(), name);
    if (!prefix || strncmp(path, prefix, strlen(prefix)) != 0)
        return -ENOENT;
    return descriptor_open_in_root(root, path + strlen(prefix));
}

int mapped_file_open(uint32_t tid, int root, const struct mapping_event *mapping, uint64_t time,
                     struct stat *status)
{
    char name[64];
    snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->end);
    int fd = confirm(descriptor_open_regular(proc_path(tid, name).text), mapping, time, status);
    if (fd >= 0)
        return fd;
    /* That needs privilege and a living process. */
    fd = confirm(descriptor_open_regular(proc_path(tid, "exe").text), mapping, time, status);
    if (fd >= 0)
        return fd;
    int first_try = -ENOENT;
    if (root >= 0)
        first_try = confirm(descriptor_open_in_root(root, mapping->path), mapping, time, status);
    if (first_try >= 0)
        return first_try;
    /* For a process under chroot, the maps file gives paths from our own root. */
    fd = confirm(open_through_root(root, mapping->path), mapping, time, status);
    if (fd >= 0)
        return fd;
    AUTO_CLOSE int own_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    fd = confirm(descriptor_open_in_root(own_root, mapping->path), mapping, time, status);
    return fd >= 0 || root < 0 ? fd : first_try;
}

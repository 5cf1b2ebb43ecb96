#include "os/linux/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/heap.h"

enum {
    READ_SIZE = 4096,
};

/* Takes over an O_PATH descriptor, or a negative errno. */
static int open_if_regular(int opened)
{
    if (opened < 0)
        return opened;
    AUTO_CLOSE int handle = opened;
    struct stat status;
    if (fstat(handle, &status) != 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -EINVAL;
    char path[64];
    snprintf(path, sizeof(path), "/proc/thread-self/fd/%d", handle);
    /* Without O_NONBLOCK, the holder of a lease on the file could keep us waiting. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? -errno : fd;
}

int descriptor_open_regular(const char *path)
{
    int fd = open(path, O_PATH | O_CLOEXEC);
    return open_if_regular(fd < 0 ? -errno : fd);
}

/* Stays inside the root on a kernel without openat2, by following no link and no "..". */
static int open_step_by_step(int root, const char *path)
{
    AUTO_FREE char *names = heap_string(path);
    char *rest;
    int fd = fcntl(root, F_DUPFD_CLOEXEC, 0);
    for (char *name = strtok_r(names, "/", &rest); name && fd >= 0;
         name = strtok_r(NULL, "/", &rest)) {
        AUTO_CLOSE int folder = fd;
        if (strcmp(name, "..") == 0)
            return -EXDEV;
        fd = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    }
    return fd < 0 ? -errno : fd;
}

int descriptor_find_in_root(int root, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        return open_step_by_step(root, path);
    return fd < 0 ? -errno : fd;
}

int descriptor_open_in_root(int root, const char *path)
{
    return open_if_regular(descriptor_find_in_root(root, path));
}

int descriptor_read_file(const char *path, struct buffer *contents)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return errno;
    for (;;) {
        ssize_t size = read(fd, buffer_extend(contents, READ_SIZE), READ_SIZE);
        contents->size -= READ_SIZE - (size_t)MAX(size, 0);
        if (size <= 0)
            return size ? errno : 0;
    }
}

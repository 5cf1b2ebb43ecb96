#include "os/linux/pinned_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "os/linux/descriptor.h"

enum {
    DESCRIPTOR_PARTS = 4,          /* the rest of the limit is left to the engines */
    DEFAULT_MAX_MAP_COUNT = 65530, /* Linux's include/linux/mm.h */
};

/* A new descriptor has the lowest free number, so that tells how many are in use. */
static bool pin_by_descriptor(struct pinned_file *pin, int fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if ((rlim_t)fd >= limit.rlim_cur / DESCRIPTOR_PARTS)
        return false;
    pin->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    pin->has_descriptor = pin->fd >= 0;
    return pin->has_descriptor;
}

static bool pin_by_mapping(struct pinned_file *pin, int fd)
{
    void *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (page == MAP_FAILED)
        return false;
    pin->page = page;
    AUTO_CLOSE int again = pinned_file_open(pin);
    if (again < 0)
        pinned_file_deinit(pin);
    return again >= 0;
}

bool pinned_file_init(struct pinned_file *pin, int fd, bool may_map)
{
    *pin = (struct pinned_file){0};
    return pin_by_descriptor(pin, fd) || (may_map && pin_by_mapping(pin, fd));
}

void pinned_file_deinit(struct pinned_file *pin)
{
    if (pin->has_descriptor)
        close(pin->fd);
    if (pin->page)
        munmap(pin->page, 1);
    *pin = (struct pinned_file){0};
}

int pinned_file_open(const struct pinned_file *pin)
{
    if (!pin->page)
        return pin->has_descriptor ? fcntl(pin->fd, F_DUPFD_CLOEXEC, 0) : -1;
    char path[64];
    snprintf(path, sizeof(path), "/proc/self/map_files/%" PRIxPTR "-%" PRIxPTR,
             (uintptr_t)pin->page, (uintptr_t)pin->page + (uintptr_t)getpagesize());
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

size_t pinned_file_max_mappings(void)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    descriptor_read_file("/proc/sys/vm/max_map_count", &text);
    return strtoul(buffer_string(&text), NULL, 10) ?: DEFAULT_MAX_MAP_COUNT;
}

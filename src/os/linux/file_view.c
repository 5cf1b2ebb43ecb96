#include "os/linux/file_view.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "os/file_view.h"
#include "os/linux/descriptor.h"

enum {
    PAGE_BYTES = 4096,
};

static void replace_missing_page(int number, siginfo_t *fault, void *context)
{
    (void)context;
    char *page = (char *)fault->si_addr - (uintptr_t)fault->si_addr % PAGE_BYTES;
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, PAGE_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
            MAP_FAILED) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

void file_view_guard_against_truncation(void)
{
    struct sigaction action = {.sa_sigaction = replace_missing_page, .sa_flags = SA_SIGINFO};
    sigaction(SIGBUS, &action, NULL);
}

/* Takes over a descriptor, or a negative errno. */
static struct error *map_file(int opened, struct file_view *view)
{
    *view = (struct file_view){0};
    AUTO_CLOSE int fd = opened;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_system(fd < 0 ? -fd : errno, "opening it");
    if (!status.st_size)
        return NULL;
    file_view_guard_against_truncation();
    void *bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return error_system(errno, "mapping it");
    *view = (struct file_view){bytes, (size_t)status.st_size};
    return NULL;
}

struct error *file_view_open(const char *path, struct file_view *view)
{
    return map_file(descriptor_open_regular(path), view);
}

bool file_view_open_within(const char *folder, const char *relative_path, struct file_view *view)
{
    AUTO_CLOSE int root = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct error *error =
        map_file(root < 0 ? -errno : descriptor_open_in_root(root, relative_path), view);
    bool is_open = !error;
    error_free(error);
    return is_open;
}

void file_view_close(struct file_view *view)
{
    if (view->bytes)
        munmap((void *)view->bytes, view->size);
    *view = (struct file_view){0};
}

#include "track/live_host.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "os/linux/descriptor.h"
#include "process/linux/mapped_file.h"
#include "process/linux/role.h"
#include "track/host_basics.h"
#include "track/linux/host.h"

enum {
    MAX_VDSO_BYTES = 1 << 20,
};

struct live_host {
    struct linux_host host;
    struct root_table roots;
    struct kernel *kernel;
    bool sees_kernel_code;
};

static struct live_host *self_of(struct linux_host *host)
{
    return CONTAINER_OF(host, struct live_host, host);
}

static bool read_status(struct linux_host *host, uint32_t id, struct proc_status *status)
{
    (void)host;
    return proc_read_status(id, status);
}

static const char *read_role(struct linux_host *host, uint32_t pid)
{
    (void)host;
    return role_read(pid);
}

static uint32_t read_maps(struct linux_host *host, uint32_t pid, struct buffer *text)
{
    (void)host;
    uint32_t tid = proc_live_thread(pid);
    return descriptor_read_file(proc_path(tid, "maps").text, text) || !text->size ? 0 : tid;
}

static int find_root(struct linux_host *host, uint32_t tid)
{
    return root_table_find(&self_of(host)->roots, tid);
}

static void keep_roots(struct linux_host *host, const struct map *kept)
{
    root_table_narrow(&self_of(host)->roots, kept);
}

static int open_binary(struct linux_host *host, const struct mapping_event *mapping,
                       const struct mapping_context *context, struct file_identity *identity)
{
    (void)host;
    struct stat status;
    int fd = mapped_file_open(context->tid, context->root, mapping, context->time, &status);
    if (fd < 0)
        return fd;
    char magic[SELFMAG];
    if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0) {
        close(fd);
        return -ENOEXEC;
    }
    *identity = (struct file_identity){status.st_dev, status.st_ino, (uint64_t)status.st_size,
                                       (uint64_t)status.st_mtim.tv_sec * SECOND +
                                           (uint64_t)status.st_mtim.tv_nsec};
    return fd;
}

/* Our own serves for 64 bits, and cannot exit under us. */
static struct error *open_vdso(struct linux_host *host, const struct mapping_event *mapping,
                               uint32_t tid, int *fd)
{
    (void)host;
    bool is_wide = mapping->start > UINT32_MAX;
    uint64_t address = is_wide ? getauxval(AT_SYSINFO_EHDR) : mapping->start;
    size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_BYTES);
    AUTO_FREE void *image = heap_allocate(1, size);
    AUTO_CLOSE int memory =
        open(proc_path(is_wide ? (uint32_t)getpid() : tid, "mem").text, O_RDONLY | O_CLOEXEC);
    ssize_t read = memory < 0 ? -1 : pread(memory, image, size, (off_t)address);
    if (read <= 0)
        return error_system(read ? errno : ESRCH, "reading it from the process");
    *fd = memfd_create("vdso", MFD_CLOEXEC);
    return *fd >= 0 && write(*fd, image, (size_t)read) == read ? NULL
                                                               : error_system(errno, "copying it");
}

static const struct kernel_module *find_kernel_code(struct linux_host *host, uint64_t address,
                                                    uint64_t time, uint64_t *offset)
{
    return kernel_find(self_of(host)->kernel, address, time, offset);
}

static bool is_in_interrupt(struct linux_host *host, const uint64_t *frames, size_t count)
{
    return kernel_is_in_interrupt(self_of(host)->kernel, frames, count);
}

static void update_kernel(struct linux_host *host, const struct event *event)
{
    struct live_host *self = self_of(host);
    if (!event)
        kernel_refresh(self->kernel);
    else if (event->kind == EVENT_KERNEL_CODE)
        kernel_apply(self->kernel, &event->code);
    else if (self->sees_kernel_code)
        kernel_list_programs(self->kernel);
}

static bool read_proc(struct linux_host *host, const char *path, struct buffer *text)
{
    (void)host;
    return descriptor_read_file(path, text) == 0;
}

static void list_proc(struct linux_host *host, const char *path, id_list *ids)
{
    (void)host;
    proc_list_ids(path, ids);
}

static void destroy(struct host *host)
{
    struct live_host *self = self_of(linux_host_of(host));
    work_queue_destroy(host->queue);
    root_table_deinit(&self->roots);
    kernel_close(self->kernel);
    free(self);
}

struct host *live_host_create(const struct live_host_options *options)
{
    struct live_host *self = heap_allocate(1, sizeof(*self));
    *self = (struct live_host){
        {host_basics(destroy), read_status, read_role, read_maps, find_root, keep_roots,
         open_binary, open_vdso, find_kernel_code, is_in_interrupt, update_kernel, read_proc,
         list_proc},
        .kernel = kernel_open("/proc", "/sys", options->log),
        .sees_kernel_code = options->sees_kernel_code,
    };
    if (options->is_system_wide)
        kernel_load_symbols(self->kernel);
    if (options->sees_kernel_code)
        kernel_list_programs(self->kernel);
    return &self->host.host;
}

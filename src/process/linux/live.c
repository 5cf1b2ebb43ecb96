#include "process/linux/live.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/uio.h>

#include "base/glob.h"
#include "format/elf/elf_symtab.h"
#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/mapped_file.h"
#include "process/linux/proc.h"

struct linux_process {
    struct live_process process;
    uint32_t thread;
    uint32_t account;
    int root;
};

static struct linux_process *self_of(struct live_process *process)
{
    return CONTAINER_OF(process, struct linux_process, process);
}

/* Unlike the mem file, this call never touches pages that the process itself may not read. */
static ssize_t copy(uint32_t thread, uint64_t address, void *into, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in the other process. */
    struct iovec remote = {(void *)address, size};
    return process_vm_readv((pid_t)thread, &(struct iovec){into, size}, 1, &remote, 1, 0);
}

static enum memory_status read_memory(struct target_memory *memory, uint64_t address, void *into,
                                      size_t size)
{
    struct linux_process *self = CONTAINER_OF(memory, struct linux_process, process.memory);
    return copy(self->thread, address, into, size) == (ssize_t)size ? MEMORY_OK : MEMORY_UNREADABLE;
}

/* The last number of the line is the id in the innermost namespace. */
static uint32_t inner_id(uint32_t id)
{
    CLEANUP(buffer_deinit) struct buffer status = {0};
    if (descriptor_read_file(proc_path(id, "status").text, &status))
        return 0;
    char *at = strstr(buffer_string(&status), "\nNSpid:");
    if (!at)
        return id;
    for (at += strlen("\nNSpid:"); *at == '\t';)
        id = (uint32_t)strtoul(at + 1, &at, 10);
    return id;
}

struct error *live_open(uint32_t pid, struct live_process **process)
{
    uint32_t thread = proc_live_thread(pid);
    if (copy(thread, 0, &(char){0}, 1) < 0 && errno != EFAULT) {
        struct error *error = error_system(errno, "reading its memory");
        return error_add(error, "run stackout with sudo, or in a container with CAP_SYS_PTRACE");
    }
    struct linux_process *self = heap_allocate(1, sizeof(*self));
    struct proc_status status = {0};
    proc_read_status(pid, &status);
    uint8_t word_size = status.stack_base && status.stack_base <= UINT32_MAX ? 4 : 8;
    *self = (struct linux_process){
        .process = {{read_memory}, pid, inner_id(pid), word_size, heap_string(status.name)},
        .thread = thread,
        .root = open(proc_path(thread, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC),
    };
    proc_read_status_number(thread, "Uid", &self->account);
    *process = &self->process;
    return NULL;
}

void live_close(struct live_process *process)
{
    if (!process)
        return;
    descriptor_close_pointer(&self_of(process)->root);
    free(process->name);
    free(process);
}

uint32_t live_thread(struct live_process *process)
{
    return self_of(process)->thread;
}

int live_root(struct live_process *process)
{
    return self_of(process)->root;
}

bool live_owns(struct live_process *process, int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && status.st_uid == self_of(process)->account;
}

struct library_search {
    struct mapping_visitor visitor;
    const char *pattern;
    struct mapping_event found; /* its path is NULL, or owned */
};

static void consider(struct mapping_visitor *visitor, const struct mapping_event *mapping)
{
    struct library_search *search = CONTAINER_OF(visitor, struct library_search, visitor);
    if (search->found.path || !mapping->inode)
        return;
    char *path = heap_string(mapping->path);
    proc_trim_path(path);
    if (glob_matches(search->pattern, basename(path), true)) {
        search->found = *mapping;
        search->found.path = path;
    } else {
        free(path);
    }
}

static struct mapping_event find_code(struct live_process *process, const char *pattern)
{
    struct library_search search = {{consider}, .pattern = pattern};
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    if (!descriptor_read_file(proc_path(live_thread(process), "maps").text, &maps))
        proc_parse_maps(buffer_string(&maps), &search.visitor);
    return search.found;
}

char *live_find_library(struct live_process *process, const char *pattern)
{
    return (char *)find_code(process, pattern).path;
}

struct error *live_find_exports(struct live_process *process, const char *pattern,
                                const char *const *names, size_t count, uint64_t *addresses)
{
    struct mapping_event code = find_code(process, pattern);
    AUTO_FREE char *path = (char *)code.path;
    if (!path)
        return error_system(ESRCH, "finding %s", pattern);
    struct stat status;
    AUTO_CLOSE int fd = mapped_file_open(live_thread(process), live_root(process), &code,
                                         os_monotonic_time(), &status);
    if (fd < 0)
        return error_system(-fd, "opening %s", path);
    struct elf_file *file;
    TRY(elf_file_open(fd, &file));
    uint64_t bias = 0;
    elf_file_code_bias(file, code.file_offset, code.end - code.start, &bias);
    memset(addresses, 0, count * sizeof(*addresses));
    struct elf_symtab table = elf_symtab_dynamic(file);
    for (size_t number = 0; number < table.count; number++) {
        struct elf_symbol symbol = elf_symtab_get(&table, number);
        const char *name = symbol.section ? cursor_string(&symbol.name) : "";
        for (size_t index = 0; index < count; index++) {
            if (strcmp(name, names[index]) == 0)
                addresses[index] = symbol.address - bias - code.file_offset + code.start;
        }
    }
    elf_file_close(file);
    return NULL;
}

uint32_t live_inner_tid(struct live_process *process, uint32_t tid)
{
    (void)process;
    return inner_id(tid);
}

#include "process/live.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "base/arena.h"
#include "base/glob.h"
#include "base/map.h"
#include "format/elf/elf_symtab.h"
#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/mapped_file.h"
#include "process/linux/proc.h"
#include "process/linux/remote_memory.h"

/* Looking for every runtime takes dozens of searches in a row, which share one read of the maps. */
#define MAX_CODE_AGE MILLISECOND

enum {
    MAX_THREADS_SEARCHED = 1024, /* a runtime starts its own threads early */
    STATUS_BYTES = 8192,
};

struct file_code {
    struct mapping_event mapping;
    bool follows_headers;
};

struct linux_process {
    struct live_process process;
    uint32_t thread; /* through which its memory and its files in /proc can be reached */
    uint32_t account;
    int root;
    ARRAY(struct file_code) code;
    struct arena paths;
    uint64_t code_read_at;
    uint64_t program_inode; /* 0 unless the kernel's idea of its program is among the code */
    struct map outer_tids;  /* by inner id, for the threads in `listed_tids` */
    struct map listed_tids;
};

static struct linux_process *self_of(struct live_process *process)
{
    return CONTAINER_OF(process, struct linux_process, process);
}

static enum memory_status read_memory(struct target_memory *memory, uint64_t address, void *into,
                                      size_t size)
{
    struct linux_process *self = CONTAINER_OF(memory, struct linux_process, process.memory);
    return remote_memory_copy(self->thread, address, into, size) == (ssize_t)size
               ? MEMORY_OK
               : MEMORY_UNREADABLE;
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

static void close_process(struct live_process *process)
{
    descriptor_close_pointer(&self_of(process)->root);
    array_deinit(&self_of(process)->code);
    arena_deinit(&self_of(process)->paths);
    map_deinit(&self_of(process)->outer_tids);
    map_deinit(&self_of(process)->listed_tids);
    free(process->name);
    free(process);
}

static bool read_maps(struct live_process *process, struct buffer *text)
{
    return descriptor_read_file(proc_path(self_of(process)->thread, "maps").text, text) == 0;
}

static void update_code(struct linux_process *self)
{
    if (os_monotonic_time() < self->code_read_at + MAX_CODE_AGE)
        return;
    self->code.count = 0;
    arena_deinit(&self->paths);
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    char *text = read_maps(&self->process, &maps) ? buffer_string(&maps) : NULL;
    uint64_t headed_inode = 0;
    struct proc_status status = {0};
    proc_read_status(self->thread, &status);
    self->program_inode = 0;
    struct mapping_event mapping;
    for (bool is_executable; proc_next_mapping(&text, &mapping, &is_executable);) {
        if (mapping.inode && !mapping.file_offset)
            headed_inode = mapping.inode;
        if (!mapping.inode || !is_executable)
            continue;
        char *path = arena_copy(&self->paths, mapping.path, strlen(mapping.path));
        proc_trim_path(path);
        mapping.path = path;
        /* A dynamic loader that is run as a command loads the program itself. */
        if (mapping.start <= status.code_start && status.code_start < mapping.end &&
            !glob_matches("ld-*.so*", basename(path), false))
            self->program_inode = mapping.inode;
        array_push(&self->code, (struct file_code){mapping, mapping.inode == headed_inode});
    }
    self->code_read_at = os_monotonic_time();
}

/* Its path is NULL, or the caller's. A process may map a piece of a binary's code a second time, as
 * V8 does with its builtins, so a mapping that follows the binary's headers is preferred. */
static struct mapping_event find_code(struct live_process *process, const char *pattern)
{
    struct mapping_event found = {0};
    update_code(self_of(process));
    uint64_t inode =
        strcmp(pattern, live_program_pattern(process)) == 0 ? self_of(process)->program_inode : 0;
    array_each (code, &self_of(process)->code) {
        if (inode && code->mapping.inode != inode)
            continue;
        if (found.path ? code->mapping.inode != found.inode || !code->follows_headers
                       : !glob_matches(pattern, basename(code->mapping.path), true))
            continue;
        found = code->mapping;
        if (code->follows_headers)
            break;
    }
    found.path = found.path ? heap_string(found.path) : NULL;
    return found;
}

static char *find_library(struct live_process *process, const char *pattern)
{
    return (char *)find_code(process, pattern).path;
}

static struct error *find_exports(struct live_process *process, const char *pattern,
                                  const char *const *names, size_t count, uint64_t *addresses)
{
    struct mapping_event code = find_code(process, pattern);
    AUTO_FREE char *path = (char *)code.path;
    if (!path)
        return error_system(ESRCH, "finding %s", pattern);
    struct stat status;
    AUTO_CLOSE int fd = mapped_file_open(self_of(process)->thread, self_of(process)->root, &code,
                                         os_monotonic_time(), &status);
    if (fd < 0)
        return error_system(-fd, "opening %s", path);
    struct elf_file *file;
    TRY(elf_file_open(fd, &file));
    uint64_t bias = 0;
    elf_file_code_bias(file, code.file_offset, code.end - code.start, &bias);
    uint64_t base = code.start - code.file_offset - bias;
    for (size_t index = 0; index < count; index++)
        addresses[index] = strcmp(names[index], LIVE_HEADERS) == 0 ? base : 0;
    struct elf_symtab table = elf_symtab_dynamic(file);
    for (size_t number = 0; number < table.count; number++) {
        struct elf_symbol symbol = elf_symtab_get(&table, number);
        const char *name = symbol.section ? cursor_string(&symbol.name) : "";
        for (size_t index = 0; index < count; index++) {
            if (strcmp(name, names[index]) == 0)
                addresses[index] = base + symbol.address;
        }
    }
    elf_file_close(file);
    return NULL;
}

static uint32_t inner_tid(struct live_process *process, uint32_t tid)
{
    (void)process;
    return inner_id(tid);
}

static bool is_known_as(const struct live_process *process, uint32_t tid, uint32_t inner)
{
    struct proc_status status;
    return tid && proc_read_thread_status(process->pid, tid, &status) && status.state != 'Z' &&
           inner_id(tid) == inner;
}

static void list_new_threads(struct linux_process *self)
{
    AUTO_ARRAY id_list threads = {0};
    proc_list_threads(self->process.pid, &threads);
    if (self->listed_tids.count > 2 * threads.count) {
        map_deinit(&self->listed_tids);
        map_deinit(&self->outer_tids);
    }
    array_each (tid, &threads) {
        uint32_t inner = map_get(&self->listed_tids, *tid, 0) ? 0 : inner_id(*tid);
        if (!inner)
            continue;
        map_put(&self->listed_tids, *tid, 0, true);
        map_put(&self->outer_tids, inner, 0, *tid);
    }
}

static uint32_t outer_tid(struct live_process *process, uint32_t inner)
{
    struct linux_process *self = self_of(process);
    uint32_t tid = (uint32_t)map_get(&self->outer_tids, inner, 0) ?: inner;
    if (is_known_as(process, tid, inner))
        return tid;
    list_new_threads(self);
    tid = (uint32_t)map_get(&self->outer_tids, inner, 0);
    return is_known_as(process, tid, inner) ? tid : 0;
}

static uint64_t thread_progress(struct live_process *process, uint32_t tid)
{
    (void)process;
    return proc_blocked_switches(tid);
}

static bool holds_open(const struct live_process *process, const struct stat *file)
{
    AUTO_ARRAY id_list descriptors = {0};
    proc_list_descriptors(process->pid, &descriptors);
    array_each (descriptor, &descriptors) {
        AUTO_FREE char *name = heap_format("fd/%u", *descriptor);
        struct statx other;
        if (statx(AT_FDCWD, proc_path(process->pid, name).text, AT_STATX_DONT_SYNC, STATX_INO,
                  &other) == 0 &&
            other.stx_ino == file->st_ino &&
            makedev(other.stx_dev_major, other.stx_dev_minor) == file->st_dev)
            return true;
    }
    return false;
}

/* An earlier process with the same id may have left its map behind. After a step of the clock, a
 * process's own can look as old. */
static bool is_older_than_process(struct live_process *process, const struct stat *file)
{
    struct proc_status status;
    struct timespec uptime;
    if (!proc_read_status(process->pid, &status) || clock_gettime(CLOCK_BOOTTIME, &uptime) != 0)
        return false;
    int64_t age = uptime.tv_sec - (int64_t)status.start_time / sysconf(_SC_CLK_TCK);
    return file->st_mtime + 2 < (int64_t)(os_wall_time() / SECOND) - age &&
           !holds_open(process, file);
}

static struct error *open_file(struct live_process *process, const char *path, FILE **file,
                               struct live_file_status *status)
{
    int fd = descriptor_open_in_root(self_of(process)->root, path);
    if (fd < 0)
        return fd == -ENOENT || fd == -EBADF ? NULL : error_system(-fd, "opening %s", path);
    struct stat facts;
    bool is_owned = fstat(fd, &facts) == 0 && facts.st_uid == self_of(process)->account;
    if (is_owned && !is_older_than_process(process, &facts)) {
        *file = fdopen(fd, "rb");
        *status = (struct live_file_status){(uint64_t)facts.st_size, facts.st_ino,
                                            (uint64_t)facts.st_mtim.tv_sec * SECOND +
                                                (uint64_t)facts.st_mtim.tv_nsec};
    }
    if (!*file)
        close(fd);
    return is_owned ? NULL
                    : error_add(error_new("%s belongs to another account", path),
                                "delete it, and have the process write it again");
}

/* The handle is the descriptor of the thread's status file. */
static int open_thread(struct live_process *process, const char *name)
{
    AUTO_ARRAY id_list threads = {0};
    proc_list_threads(process->pid, &threads);
    for (size_t index = 0; index < MIN(threads.count, MAX_THREADS_SEARCHED); index++) {
        struct proc_status status;
        if (!proc_read_thread_status(process->pid, threads.items[index], &status) ||
            strcmp(status.name, name) != 0)
            continue;
        AUTO_FREE char *file = heap_format("task/%u/status", threads.items[index]);
        return open(proc_path(process->pid, file).text, O_RDONLY | O_CLOEXEC);
    }
    return -1;
}

static void close_thread(struct live_process *process, int thread)
{
    (void)process;
    close(thread);
}

static const char *value_of(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? line + strlen(key) : NULL;
}

/* A thread that is asleep twice, with no context switch between, has not run. The keys are those of
 * Linux's fs/proc/array.c. */
static uint64_t thread_activity(struct live_process *process, int thread)
{
    (void)process;
    char status[STATUS_BYTES];
    ssize_t size = pread(thread, status, sizeof(status) - 1, 0);
    status[MAX(size, 0)] = '\0';
    const char *state = value_of(status, "\nState:\t");
    const char *voluntary = value_of(status, "\nvoluntary_ctxt_switches:");
    const char *forced = value_of(status, "\nnonvoluntary_ctxt_switches:");
    if (!state || *state == 'R' || !voluntary || !forced)
        return 0;
    return 1 + strtoull(voluntary, NULL, 10) + strtoull(forced, NULL, 10);
}

static const struct live_operations operations = {
    close_process, find_library, find_exports, thread_progress, outer_tid,    inner_tid,
    read_maps,     open_file,    open_thread,  thread_activity, close_thread,
};

struct error *live_open(uint32_t pid, struct live_process **process)
{
    uint32_t thread = proc_live_thread(pid);
    if (remote_memory_copy(thread, 0, &(char){0}, 1) < 0 && errno != EFAULT) {
        struct error *error = error_system(errno, "reading its memory");
        return error_add(error, "run stackout with sudo, or in a container with CAP_SYS_PTRACE");
    }
    struct linux_process *self = heap_allocate(1, sizeof(*self));
    struct proc_status status = {0};
    proc_read_status(pid, &status);
    uint8_t word_size = status.stack_base && status.stack_base <= UINT32_MAX ? 4 : 8;
    *self = (struct linux_process){
        .process = {{.read = read_memory},
                    pid,
                    inner_id(pid),
                    word_size,
                    heap_string(status.name),
                    .operations = &operations},
        .thread = thread,
        .root = open(proc_path(thread, "root").text, O_PATH | O_DIRECTORY | O_CLOEXEC),
    };
    proc_read_status_number(thread, "Uid", &self->account);
    *process = &self->process;
    return NULL;
}

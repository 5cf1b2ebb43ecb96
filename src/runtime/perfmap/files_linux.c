#include "runtime/perfmap/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/live.h"
#include "process/linux/proc.h"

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

static struct error *open_owned(struct live_process *process, const char *path, FILE **file,
                                uint64_t *size)
{
    int fd = descriptor_open_in_root(live_root(process), path);
    if (fd < 0)
        return fd == -ENOENT || fd == -EBADF ? NULL : error_system(-fd, "opening %s", path);
    bool is_owned = live_owns(process, fd);
    struct stat facts;
    if (is_owned && fstat(fd, &facts) == 0 && !is_older_than_process(process, &facts)) {
        *file = fdopen(fd, "rb");
        *size = (uint64_t)facts.st_size;
    }
    if (!*file)
        close(fd);
    return is_owned ? NULL
                    : error_add(error_new("%s belongs to another account", path),
                                "delete it, and have the process write it again");
}

struct error *code_files_open(struct live_process *process, struct code_files *files)
{
    *files = (struct code_files){0};
    /* A runtime maps its jitdump file as code, so that profilers find it. */
    AUTO_FREE char *dump = live_find_library(process, "jit-*.dump");
    if (dump)
        TRY(open_owned(process, dump, &files->dump, &files->size));
    AUTO_FREE char *map = heap_format("/tmp/perf-%u.map", process->inner_pid);
    return files->dump ? NULL : open_owned(process, map, &files->map, &files->size);
}

void code_files_list_mappings(struct live_process *process, struct address_space *all,
                              struct address_space *executable)
{
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    if (descriptor_read_file(proc_path(live_thread(process), "maps").text, &maps))
        return;
    char *text = buffer_string(&maps);
    struct mapping_event listed;
    for (bool is_executable; proc_next_mapping(&text, &listed, &is_executable);) {
        struct mapping mapping = {listed.start, .end = listed.end};
        address_space_add(all, mapping);
        if (is_executable)
            address_space_add(executable, mapping);
    }
}

#include "capture/linux/open_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/linux/proc.h"

bool open_files_describe(struct open_files *files, uint32_t tid, int fd, struct wait_file *file)
{
    static const char anonymous[] = "anon_inode:";
    char name[32];
    snprintf(name, sizeof(name), "fd/%d", fd);
    struct proc_path path = proc_path(tid, name);
    /* The thread may be blocked on this file system, so only cached attributes are read. */
    struct statx status;
    ssize_t length = readlink(path.text, files->link, sizeof(files->link) - 1);
    if (length < 0 ||
        statx(AT_FDCWD, path.text, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &status) != 0)
        return false;
    files->link[length] = 0;
    proc_trim_path(files->link);

    struct record_file record = {.mode = status.stx_mode, .inode = status.stx_ino};
    record.device = status.stx_dev_major << RECORD_MINOR_BITS | status.stx_dev_minor;
    if (S_ISSOCK(status.stx_mode))
        socket_table_describe(&files->sockets, tid, &record);
    *file = file_names_format(&files->names, &record);
    if (S_ISSOCK(status.stx_mode))
        return true;
    bool is_anonymous = strncmp(files->link, anonymous, strlen(anonymous)) == 0;
    file->name = files->link + (is_anonymous ? strlen(anonymous) : 0);
    if (file->device && !*file->device)
        file->device = NULL;
    return true;
}

void open_files_deinit(struct open_files *files)
{
    file_names_deinit(&files->names);
    socket_table_deinit(&files->sockets);
}

/* Says what another process's descriptor is, from /proc alone. A zeroed one is ready. */
#pragma once

#include <limits.h>

#include "capture/linux/file_names.h"
#include "capture/linux/socket_table.h"

struct open_files {
    struct file_names names;
    struct socket_table sockets;
    char link[PATH_MAX];
};

/* The strings last until the next call. False if it is not open. */
bool open_files_describe(struct open_files *files, uint32_t tid, int fd, struct wait_file *file);

void open_files_deinit(struct open_files *files);

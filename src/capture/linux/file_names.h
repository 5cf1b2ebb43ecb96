/* Gives a file or socket the name that reports show. A zeroed one is ready. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "capture/linux/record_file.h"
#include "capture/linux/wait_call.h"

struct file_names {
    struct buffer name;
    struct map devices;
};

/* Its strings last until the next call. */
struct wait_file file_names_format(struct file_names *names, const struct record_file *file);

void file_names_deinit(struct file_names *names);

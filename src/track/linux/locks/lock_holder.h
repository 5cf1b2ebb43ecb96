/* What the readers of Linux's locks share. */
#pragma once

#include "track/linux/host.h"

/* Ids are those of our PID namespace. */
struct lock_holder {
    uint32_t pid; /* 0 if unknown */
    uint32_t tid; /* 0 if only the process is known */
    bool has_exited;
};

/* Empties the buffer, and gives the text of the process's file. It is "" if there is none. */
static inline char *lock_holder_read_proc(struct linux_host *host, uint32_t id, const char *name,
                                          struct buffer *text)
{
    text->size = 0;
    if (!host->read_proc(host, proc_path(id, name).text, text))
        text->size = 0;
    return buffer_string(text);
}

/* What the tracker may ask of a Linux machine, beyond process/host.h. */
#pragma once

#include "base/map.h"
#include "process/host.h"
#include "process/linux/proc.h"
#include "symbol/linux/kernel.h"

/* Where and when a mapping was seen. */
struct mapping_context {
    uint32_t tid;  /* a thread of the process */
    int root;      /* the process's last known root, from find_root, or -1 */
    uint64_t time; /* when it had the mapping */
};

/* Equal for two mappings of one unchanged file. */
struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t size;
    uint64_t modified; /* nanoseconds since 1970 */
};

struct linux_host {
    struct host host;

    /* As proc_read_status. */
    bool (*read_status)(struct linux_host *host, uint32_t id, struct proc_status *status);

    /* As role_read. The text lasts as long as the host. */
    const char *(*read_role)(struct linux_host *host, uint32_t pid);

    /* Appends the text of the process's maps file. Returns the thread through which it was read, or
     * 0 if it could not be. */
    uint32_t (*read_maps)(struct linux_host *host, uint32_t pid, struct buffer *text);

    /* As root_table_find and root_table_narrow. The host owns the descriptors. */
    int (*find_root)(struct linux_host *host, uint32_t tid);
    void (*keep_roots)(struct linux_host *host, const struct map *kept);

    /* As mapped_file_open, but a file that is not ELF gives -ENOEXEC. */
    int (*open_binary)(struct linux_host *host, const struct mapping_event *mapping,
                       const struct mapping_context *context, struct file_identity *identity);

    /* Gives a file with a copy of the vDSO. The caller closes `*fd`, even after an error. */
    struct error *(*open_vdso)(struct linux_host *host, const struct mapping_event *mapping,
                               uint32_t tid, int *fd);

    /* As kernel_find and kernel_is_in_interrupt. */
    const struct kernel_module *(*find_kernel_code)(struct linux_host *host, uint64_t address,
                                                    uint64_t time, uint64_t *offset);
    bool (*is_in_interrupt)(struct linux_host *host, const uint64_t *frames, size_t count);

    /* Keeps those two answers true. It takes each EVENT_KERNEL_CODE and EVENT_HISTORY_LOST, and
     * NULL a few times a second. */
    void (*update_kernel)(struct linux_host *host, const struct event *event);

    /* These append the text of a file in /proc, and as proc_list_ids the entries of a folder. */
    bool (*read_proc)(struct linux_host *host, const char *path, struct buffer *text);
    void (*list_proc)(struct linux_host *host, const char *path, id_list *ids);
};

static inline struct linux_host *linux_host_of(struct host *host)
{
    return CONTAINER_OF(host, struct linux_host, host);
}

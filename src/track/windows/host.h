/* What the tracker may ask of a Windows machine, beyond process/host.h. Questions about a process
 * have answers from its EVENT_ATTACH to its EVENT_DETACH. */
#pragma once

#include "process/host.h"
#include "track/nt/images.h"

/* A run of pages that are alike, as VirtualQueryEx gives it. */
struct memory_region {
    uint64_t start;
    uint64_t end;
    bool is_code;
    uint64_t image_base; /* 0 if it is no part of an image */
};

struct windows_host {
    struct host host;
    struct image_source images;

    /* False if the address is none of the process's. */
    bool (*query_region)(struct windows_host *host, uint32_t pid, uint64_t address,
                         struct memory_region *region);

    /* The device path of the file that is mapped there, which the caller frees, or NULL. */
    char *(*mapped_path)(struct windows_host *host, uint32_t pid, uint64_t address);

    /* All of the bytes or none. */
    bool (*read_memory)(struct windows_host *host, uint32_t pid, uint64_t address, void *into,
                        size_t size);

    /* Whether it has begun to exit, or has exited. */
    bool (*is_exiting)(struct windows_host *host, uint32_t pid);

    /* As ngen_queue_finish, for the providers that `images` has made. */
    void (*finish_symbols)(struct windows_host *host);

    /* The thread that is inside the critical section, or 0 if none is or if that is no section. */
    uint32_t (*find_section_owner)(struct windows_host *host, uint32_t pid, uint64_t address,
                                   bool *has_exited);
};

static inline struct windows_host *windows_host_of(struct host *host)
{
    return CONTAINER_OF(host, struct windows_host, host);
}

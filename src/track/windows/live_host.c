#include "track/windows/live_host.h"

#include <psapi.h>

#include "capture/suspend/awaited_lock.h"
#include "track/host_basics.h"
#include "track/windows/host.h"
#include "track/windows/local_image.h"
#include "track/windows/ngen/ngen_symbols.h"

#define EXECUTABLE \
    (PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY)

enum {
    MAX_PATH_LENGTH = 32768, /* a UNICODE_STRING counts its bytes in 16 bits */
};

struct live_host {
    struct windows_host host;
    struct map processes; /* pid -> remote */
    struct ngen_queue *ngen;
};

static struct live_host *self_of(struct windows_host *host)
{
    return CONTAINER_OF(host, struct live_host, host);
}

static const struct remote *remote_of(struct windows_host *host, uint32_t pid)
{
    return map_get_pointer(&self_of(host)->processes, pid, 0);
}

void live_host_add_process(struct host *host, struct remote *remote)
{
    map_put_pointer(&self_of(windows_host_of(host))->processes, remote->pid, 0, remote);
}

void live_host_remove_process(struct host *host, uint32_t pid)
{
    map_remove(&self_of(windows_host_of(host))->processes, pid, 0);
}

static bool query_region(struct windows_host *host, uint32_t pid, uint64_t address,
                         struct memory_region *region)
{
    const struct remote *remote = remote_of(host, pid);
    MEMORY_BASIC_INFORMATION found;
    if (!remote || !VirtualQueryEx(remote->handle, (void *)address, &found, sizeof(found)))
        return false;
    *region = (struct memory_region){
        .start = (uint64_t)found.BaseAddress,
        .end = (uint64_t)found.BaseAddress + found.RegionSize,
        .is_code = found.State == MEM_COMMIT && (found.Protect & EXECUTABLE),
        .image_base = found.Type == MEM_IMAGE ? (uint64_t)found.AllocationBase : 0,
    };
    return true;
}

static char *mapped_path(struct windows_host *host, uint32_t pid, uint64_t address)
{
    const struct remote *remote = remote_of(host, pid);
    AUTO_FREE wchar_t *wide = heap_allocate(MAX_PATH_LENGTH, sizeof(*wide));
    return remote && GetMappedFileNameW(remote->handle, (void *)address, wide, MAX_PATH_LENGTH - 1)
               ? api_narrow(wide, -1)
               : NULL;
}

static bool read_memory(struct windows_host *host, uint32_t pid, uint64_t address, void *into,
                        size_t size)
{
    const struct remote *remote = remote_of(host, pid);
    return remote && remote_read(remote, address, into, size);
}

static bool is_exiting(struct windows_host *host, uint32_t pid)
{
    const struct remote *remote = remote_of(host, pid);
    DWORD status = STILL_ACTIVE;
    if (remote)
        GetExitCodeProcess(remote->handle, &status);
    return !remote || status != STILL_ACTIVE || !remote_is_running(remote);
}

static struct symbol_provider *create_symbols(struct image_source *source,
                                              const struct module *module,
                                              const struct pe_file *file,
                                              const struct symbol_search *search)
{
    struct live_host *self = CONTAINER_OF(source, struct live_host, host.images);
    return ngen_symbols_create(self->ngen, module, file, search);
}

static void finish_symbols(struct windows_host *host)
{
    ngen_queue_finish(self_of(host)->ngen);
}

static uint32_t find_section_owner(struct windows_host *host, uint32_t pid, uint64_t address,
                                   bool *has_exited)
{
    const struct remote *remote = remote_of(host, pid);
    uint32_t owner = remote && awaited_lock_is_section(remote, address)
                         ? awaited_lock_owner(remote, address)
                         : 0;
    *has_exited = owner && !remote_has_thread(remote, owner);
    return owner;
}

static void destroy(struct host *host)
{
    struct live_host *self = self_of(windows_host_of(host));
    work_queue_destroy(host->queue);
    ngen_queue_destroy(self->ngen);
    map_deinit(&self->processes);
    free(self);
}

struct host *live_host_create(const struct live_host_options *options)
{
    (void)options;
    struct live_host *self = heap_allocate(1, sizeof(*self));
    *self = (struct live_host){
        {host_basics(destroy),
         {local_image_read, create_symbols},
         query_region,
         mapped_path,
         read_memory,
         is_exiting,
         finish_symbols,
         find_section_owner},
        .ngen = ngen_queue_create(),
    };
    return &self->host.host;
}

#include "base/glob.h"
#include "process/linux/proc.h"
#include "runtime/php/opcache.h"

/* What ext/opcache/shared_alloc_mmap.c, shared_alloc_shm.c and shared_alloc_posix.c map. */
#define SHARED_PATHS "/dev/zero* /anon_hugepage* [anon_shmem:* /SYSV* /dev/shm/ZendAccelerator*"

struct opcache opcache_find(struct live_process *process)
{
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    if (!live_read_maps(process, &maps))
        return (struct opcache){0};
    char *text = buffer_string(&maps);
    struct mapping_event mapping;
    for (bool is_executable; proc_next_mapping(&text, &mapping, &is_executable);) {
        if (mapping.file_offset || !glob_matches_any(SHARED_PATHS, mapping.path, false))
            continue;
        struct opcache opcache = opcache_at(process, mapping.start, mapping.end);
        if (opcache.start) {
            opcache.inode = mapping.inode;
            return opcache;
        }
    }
    return (struct opcache){0};
}

#include "runtime/perfmap/files.h"

#include "process/windows/live.h"

struct error *code_files_open(struct live_process *process, struct followed_file *file,
                              bool *is_dump)
{
    /* Both are conventions of Linux. */
    (void)process;
    (void)file;
    *is_dump = false;
    return NULL;
}

void code_files_list_mappings(struct live_process *process, struct address_space *all,
                              struct address_space *executable)
{
    const DWORD executes = PAGE_EXECUTE | PAGE_EXECUTE_READ | PAGE_EXECUTE_READWRITE;
    MEMORY_BASIC_INFORMATION region;
    for (uint64_t at = 0;
         VirtualQueryEx(live_remote(process)->handle, (void *)at, &region, sizeof(region));
         at += region.RegionSize) {
        struct mapping mapping = {at, .end = at + region.RegionSize};
        if (region.State == MEM_COMMIT)
            address_space_add(all, mapping);
        if (region.State == MEM_COMMIT && (region.Protect & executes))
            address_space_add(executable, mapping);
    }
}

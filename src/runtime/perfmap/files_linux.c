#include "runtime/perfmap/files.h"

#include "process/linux/proc.h"

struct error *code_files_open(struct live_process *process, struct code_files *files)
{
    *files = (struct code_files){0};
    /* A runtime maps its jitdump file as code, so that profilers find it. */
    AUTO_FREE char *dump = live_find_library(process, "jit-*.dump");
    if (dump)
        TRY(live_open_file(process, dump, &files->dump, &files->size));
    AUTO_FREE char *map = heap_format("/tmp/perf-%u.map", process->inner_pid);
    return files->dump ? NULL : live_open_file(process, map, &files->map, &files->size);
}

void code_files_list_mappings(struct live_process *process, struct address_space *all,
                              struct address_space *executable)
{
    CLEANUP(buffer_deinit) struct buffer maps = {0};
    if (!live_read_maps(process, &maps))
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

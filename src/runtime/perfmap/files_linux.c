#include "runtime/perfmap/files.h"

#include "process/linux/proc.h"

struct error *code_files_open(struct live_process *process, struct followed_file *file,
                              bool *is_dump)
{
    /* A runtime maps its jitdump file as code, so that profilers find it. */
    AUTO_FREE char *dump = live_find_library(process, "jit-*.dump");
    if (dump)
        TRY(followed_file_open(file, process, dump));
    *is_dump = file->stream;
    if (*is_dump)
        return NULL;
    followed_file_deinit(file);
    AUTO_FREE char *map = heap_format("/tmp/perf-%u.map", process->inner_pid);
    return followed_file_open(file, process, map);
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

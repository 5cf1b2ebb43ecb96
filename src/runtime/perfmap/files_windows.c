#include "runtime/perfmap/files.h"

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
    (void)process;
    (void)all;
    (void)executable;
}

#include "runtime/perfmap/files.h"

struct error *code_files_open(struct live_process *process, struct code_files *files)
{
    /* Both are conventions of Linux. */
    (void)process;
    *files = (struct code_files){0};
    return NULL;
}

void code_files_list_mappings(struct live_process *process, struct address_space *all,
                              struct address_space *executable)
{
    (void)process;
    (void)all;
    (void)executable;
}

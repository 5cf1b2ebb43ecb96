#include "runtime/perfmap/files.h"

struct error *code_files_open(struct live_process *process, struct code_files *files)
{
    /* Both are conventions of Linux. */
    (void)process;
    *files = (struct code_files){0};
    return NULL;
}

void code_files_list_executable(struct live_process *process, struct address_space *space)
{
    (void)process;
    (void)space;
}

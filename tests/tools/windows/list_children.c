/* list_children PID: prints the pid and the name of each process that it has started. */
#include <stdio.h>
#include <stdlib.h>

#include "process/windows/process_snapshot.h"

int main(int argc, char **argv)
{
    CLEANUP(process_snapshot_deinit) struct process_snapshot snapshot = {0};
    if (argc != 2 || process_snapshot_take(&snapshot))
        return 1;
    array_each (process, &snapshot.entries) {
        AUTO_FREE char *name = process_snapshot_name(process);
        if (process->parent == strtoul(argv[1], NULL, 10))
            printf("%u %s\n", process->pid, name);
    }
    return 0;
}

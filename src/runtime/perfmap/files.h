/* Finds the files in which a process lists its code. Each OS implements it. */
#pragma once

#include <stdio.h>

#include "process/address_space.h"
#include "process/live.h"

/* Each is NULL if there is none. The caller closes them. */
struct code_files {
    FILE *map;
    FILE *dump;
    uint64_t size; /* of the one that is open, when it was opened */
};

/* It is an error if a file exists and must not be read, such as one of another account. */
MUST_CHECK struct error *code_files_open(struct live_process *process, struct code_files *files);

/* Adds all the process's mappings to one space, and the executable ones to the other. It adds none
 * if the process has gone. */
void code_files_list_mappings(struct live_process *process, struct address_space *all,
                              struct address_space *executable);

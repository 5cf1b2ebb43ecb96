/* Finds the files in which a process lists its code. Each OS implements it. */
#pragma once

#include "process/address_space.h"
#include "runtime/perfmap/followed_file.h"

/* Opens its jitdump file, or else its perf map. The stream stays NULL if it has neither. It is an
 * error if a file exists and must not be read, such as one of another account. Start from a zeroed
 * file, and deinit it after an error too. */
MUST_CHECK struct error *code_files_open(struct live_process *process, struct followed_file *file,
                                         bool *is_dump);

/* Adds all the process's mappings to one space, and the executable ones to the other. It adds none
 * if the process has gone. */
void code_files_list_mappings(struct live_process *process, struct address_space *all,
                              struct address_space *executable);

/* The role of one of a server's processes, such as PostgreSQL's WAL writer, from the title that it
 * sets. The rest of a title names users, databases and hosts, so no byte of it is passed on: a role
 * is one of our own constants. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether a process with this name may set such a title. */
bool role_is_expected(const char *process_name);

/* NULL if the title shows none, as just after a fork. `is_first` says that the process's parent
 * runs another program, and so that the title is not an inherited one. */
const char *role_of_title(const char *process_name, const char *title, bool is_first);

/* The same for a running process. */
const char *role_read(uint32_t pid);

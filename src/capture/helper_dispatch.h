/* Recognises the command lines with which stackout starts itself as a helper process: those of the
 * engines, and that of the crash cleanup. */
#pragma once

#include <stdbool.h>

/* If the command line is a helper's, runs that helper to its end and gives its exit code. */
bool helper_dispatch(int argc, char **argv, int *exit_code);

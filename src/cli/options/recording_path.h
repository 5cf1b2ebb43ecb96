/* The name of the recording that a command writes. */
#pragma once

#include "cli/options/options.h"

/* The value of -o, which it borrows. */
MUST_CHECK struct error *recording_path_read(const struct option_use *option, const char **path);

/* A name that no file has yet, from a target's name and the time. The caller frees it. */
char *recording_path_generate(const char *name);

/* Says where the recording is, and how to see more of it. */
void recording_path_suggest_report(const char *path, const char *view);

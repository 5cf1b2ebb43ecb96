/* Starts this program again as a helper process; see helper_dispatch.h. */
#pragma once

#include <spawn.h>

/* It gets a session of its own, so that no signal for our terminal or group reaches it. Returns 0
 * or an errno. */
int helper_process_spawn(const char *name, const char *flag,
                         const posix_spawn_file_actions_t *files, pid_t *pid);

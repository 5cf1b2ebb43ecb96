#include "capture/helper_process_linux.h"

#include <unistd.h>

int helper_process_spawn(const char *name, const char *flag,
                         const posix_spawn_file_actions_t *files, pid_t *pid)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int code = posix_spawn(pid, "/proc/self/exe", files, &attributes,
                           (char *[]){(char *)name, (char *)flag, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    return code;
}

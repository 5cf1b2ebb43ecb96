#include "capture/companion.h"

#include <string.h>
#include <unistd.h>

#include "capture/companion_linux.h"
#include "capture/ptrace/messages.h"
#include "capture/ptrace/tracer.h"
#include "capture/uprobes/guard.h"

int companion_spawn(const char *name, const char *flag, const posix_spawn_file_actions_t *files,
                    pid_t *pid)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    int code = posix_spawn(pid, "/proc/self/exe", files, &attributes,
                           (char *[]){(char *)name, (char *)flag, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    return code;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): Windows writes to it. */
bool companion_run(int argc, char **argv, int *exit_code)
{
    (void)exit_code;
    if (argc == 2 && strcmp(argv[1], TRACER_FLAG) == 0)
        tracer_run(STDIN_FILENO);
    if (argc == 2 && strcmp(argv[1], GUARD_FLAG) == 0)
        guard_run();
    return false;
}

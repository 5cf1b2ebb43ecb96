#include "os/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/heap.h"
#include "os/memory.h"

enum {
    STANDARD_STREAMS = 3,
};

static bool is_set(const char *name)
{
    const char *value = getenv(name);
    return value && *value;
}

struct error *browser_open(const char *path)
{
    if (!is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY"))
        return error_new("there is no desktop here");
    if (geteuid() == 0)
        return error_new("a browser should not run as root");
    AUTO_FREE char *full_path = realpath(path, NULL);
    if (!full_path)
        return error_system(errno, "finding it");
    /* The browser outlives us, so it must hold neither our terminal nor a pipe that is read. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int fd = 0; fd < STANDARD_STREAMS; fd++)
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    memory_restore_oom_score();
    pid_t child;
    int code = posix_spawnp(&child, "xdg-open", &actions, &attributes,
                            (char *[]){"xdg-open", full_path, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code ? error_system(code, "running xdg-open") : NULL;
}

/* systemd needs nothing of the program: the package has a unit. */
#include "os/daemon.h"

static struct error *refuse(const char *verb)
{
    return error_add(error_usage("the agent manages its own service only on Windows"),
                     "on Linux: sudo systemctl %s --now stackout-agent@SERVICE", verb);
}

struct error *daemon_install(const char *name, char *const *arguments)
{
    (void)name;
    (void)arguments;
    return refuse("enable");
}

struct error *daemon_remove(const char *name)
{
    (void)name;
    return refuse("disable");
}

struct error *daemon_run(bool (*work)(void *context), void *context)
{
    (void)work;
    (void)context;
    return refuse("enable");
}

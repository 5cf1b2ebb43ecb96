/* Linux has no ETW, and the Framework runs there only under Wine. So the session is always NULL. */
#include "runtime/dotnet/clr_session.h"

struct runtime_session *clr_session_create(const struct target *target, bool system_walks_stacks,
                                           struct log *log)
{
    (void)target;
    (void)system_walks_stacks;
    (void)log;
    return NULL;
}

struct feed *clr_session_follow(const struct runtime_host *host, bool is_framework)
{
    if (is_framework)
        log_warning(host->log,
                    "cannot name the .NET frames of %s: the .NET Framework names its methods only "
                    "through Windows' ETW",
                    host->description);
    return NULL;
}

const char *clr_system_walk_limit(struct live_process *process)
{
    (void)process;
    return NULL;
}

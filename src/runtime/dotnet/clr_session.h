/* The one ETW session in which a collection enables the CLR's provider, for all its processes. That
 * names the methods of the .NET Framework. It also makes a 64-bit runtime before .NET 10 publish
 * its unwind tables, without which Windows' walks end at the first JIT frame. Linux has none. */
#pragma once

#include "runtime/dotnet/feed.h"
#include "runtime/session.h"

/* The types' `create_session`. Windows' session starts only when there is a use for it. Starting
 * waits briefly until the processes have published their tables. Stopping waits for the rundowns
 * and the last events, for 20 s at most. */
struct runtime_session *clr_session_create(const struct target *target, bool system_walks_stacks,
                                           struct log *log);

/* Keeps the provider enabled in the host's process until the feed is destroyed. Only that of the
 * Framework has events. NULL if the process needs none, or cannot have it. */
struct feed *clr_session_follow(const struct runtime_host *host, bool is_framework);

/* Why Windows cannot walk the process's stacks, even with the provider enabled. NULL if it can, or
 * if the process runs no .NET. */
const char *clr_system_walk_limit(struct live_process *process);

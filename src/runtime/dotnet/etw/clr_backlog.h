/* Keeps the events of processes that started their runtime after the provider was enabled for them,
 * until one is followed. Such a process needs no rundown, which before Windows 8.1 would make
 * every .NET process on the machine list its methods. */
#pragma once

#include "base/map.h"
#include "process/etw/calls.h"
#include "runtime/dotnet/feed.h"

/* A zeroed one reports the events of every process as incomplete. */
struct clr_backlog {
    struct map queues;     /* pid -> its events */
    struct map incomplete; /* the pids of which events are missing */
    bool is_valid;         /* the provider is enabled for later processes, and that list is known */
    size_t size;
};

/* Call it whenever the provider's filter has changed. */
void clr_backlog_restart(struct clr_backlog *backlog, const struct etw_calls *calls,
                         bool takes_later_processes);

void clr_backlog_add(struct clr_backlog *backlog, uint32_t pid, struct feed_event event,
                     const void *payload);

/* Moves the process's events to `events`. Returns whether none is missing, given that the filter
 * takes the process. */
bool clr_backlog_take(struct clr_backlog *backlog, uint32_t pid, struct buffer *events);

/* Drops what has waited too long, and forgets the processes that no longer have a runtime. */
void clr_backlog_sweep(struct clr_backlog *backlog, const struct map *registered);

void clr_backlog_deinit(struct clr_backlog *backlog);

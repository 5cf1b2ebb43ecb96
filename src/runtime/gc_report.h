/* How a runtime reports its garbage collector, from its `poll` or its `finish`. */
#pragma once

#include "model/gc.h"
#include "runtime/runtime.h"

/* The times may be whatever the process wrote. */
static inline void gc_report_pause(const struct runtime_host *host, uint64_t end,
                                   struct gc_event pause)
{
    pause.since = MIN(pause.since, end);
    pause.weight = MIN(pause.weight, end - pause.since);
    if (host->events && (pause.weight || (pause.flags & GC_IS_MARK)))
        host->events->on_event(host->events,
                               &(struct event){EVENT_GC_PAUSE, end, host->pid, .gc = pause});
}

/* Once, before any pause. The label is the collector's name, or with GC_IS_UNREADABLE the reason.
 */
static inline void gc_report_collector(const struct runtime_host *host, const char *label,
                                       unsigned flags)
{
    uint64_t now = host->process ? live_now(host->process) : 0;
    gc_report_pause(host, now, (struct gc_event){now, .flags = flags | GC_IS_MARK, .label = label});
}

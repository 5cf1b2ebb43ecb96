/* A helper process that resumes the suspended thread if the sampler dies or stalls. It also has the
 * threads that read registers. */
#pragma once

#include "base/log.h"
#include "capture/suspend/context_reader.h"
#include "capture/suspend/suspend_file.h"

#define WATCHDOG_FLAG "--guardian-of"

struct watchdog {
    HANDLE process;
    /* Its first thread is signalled if it dies, even where a reader keeps the process from ending.
     * No thread may be suspended then. */
    HANDLE thread;
    uint32_t pid;
    struct suspend_file file;
    struct context_readers readers;
    struct watchdog_shared *shared;
    HANDLE section;
};

static inline struct suspend_record *watchdog_record(const struct watchdog *watchdog)
{
    return &watchdog->file.record->suspend;
}

/* Returns once the watchdog is ready. It takes a zeroed one, or one whose process has died. */
MUST_CHECK struct error *watchdog_start(struct watchdog *watchdog, struct log *log);

/* No thread may be suspended. Accepts a zeroed one. False if its process cannot exit yet, because a
 * reader is still blocked in GetThreadContext. */
bool watchdog_stop(struct watchdog *watchdog);

/* The watchdog's entry point. The arguments are the sampler's id, and its handles of the shared
 * memory and of an event. */
int watchdog_main(char **arguments);

/* A second process of this program, which resumes the thread that the first holds if the first dies
 * or stalls. It also has the threads that read registers. */
#pragma once

#include "base/log.h"
#include "capture/suspend/context_reader.h"
#include "capture/suspend/suspend_file.h"

#define WATCHDOG_FLAG "--guardian-of"

struct watchdog {
    HANDLE process;
    /* Its first thread is signalled if it dies, even where a reader keeps the process from ending.
     * No thread may be held then. */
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

/* Returns once the watchdog is watching. It takes a zeroed one, or one whose process has died. */
MUST_CHECK struct error *watchdog_start(struct watchdog *watchdog, struct log *log);

/* No thread may be held. Accepts a zeroed one. False if its process has to stay, until a thread
 * answers a reader. */
bool watchdog_stop(struct watchdog *watchdog);

/* The watchdog's own side. The arguments are the sampler's id, and its handles of the shared memory
 * and of an event. */
int watchdog_main(char **arguments);

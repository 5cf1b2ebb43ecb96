/* A second process of this program, which resumes the thread that the first holds if the first dies
 * or stalls. It also has the threads that read registers. */
#pragma once

#include "base/log.h"
#include "capture/suspend/context_reader.h"
#include "capture/suspend/suspend_file.h"

#define WATCHDOG_FLAG "--guardian-of"

struct guardian {
    HANDLE process;
    /* Its first thread is signalled if it dies, even where a reader keeps the process from ending.
     * No thread may be held then. */
    HANDLE thread;
    uint32_t pid;
    struct suspend_file holds;
    struct context_readers readers;
    struct guardian_share *share;
    HANDLE section;
};

static inline struct suspend_record *guardian_record(const struct guardian *guardian)
{
    return &guardian->holds.record->suspend;
}

/* Returns once the guardian is watching. It takes a zeroed one, or one whose process has died. */
MUST_CHECK struct error *guardian_start(struct guardian *guardian, struct log *log);

/* No thread may be held. Accepts a zeroed one. False if its process has to stay, until a thread
 * answers a reader. */
bool guardian_dismiss(struct guardian *guardian);

/* The guardian's own side. The arguments are the sampler's id, and its handles of the shared memory
 * and of an event. */
int watchdog_main(char **arguments);

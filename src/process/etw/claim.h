/* Which trace session is ours, and which were left by a stackout that died.
 *
 * Sessions have a few fixed names. A living stackout holds a named event as a lock on the one that
 * it uses, so whoever can create that event may stop the session. The session's GUID carries the
 * change to the profile interval, so nothing is kept on disk. */
#pragma once

#include "base/log.h"
#include "process/etw/interval.h"
#include "process/etw/session.h"

#define ETW_KERNEL_FLAGS \
    (EVENT_TRACE_FLAG_PROCESS | EVENT_TRACE_FLAG_THREAD | EVENT_TRACE_FLAG_IMAGE_LOAD | \
     EVENT_TRACE_FLAG_PROFILE)

enum etw_session_kind {
    ETW_SESSION_KERNEL,
    ETW_SESSION_CLR,
};

struct etw_claim {
    HANDLE lock;
    HANDLE mark; /* an event whose name has our pid, which shows that this process holds the lock */
    unsigned slot;
    const wchar_t *name;
};

/* Takes the first name that no living stackout uses, and stops an orphan that has it. */
MUST_CHECK struct error *etw_claim_take(const struct etw_calls *calls, struct log *log,
                                        enum etw_session_kind kind, struct etw_claim *claim);

/* Stops every session that a killed stackout has left, and restores the sampling interval. */
void etw_claim_stop_orphans(const struct etw_calls *calls, struct log *log);

/* Stops the sessions of this process's claims, from any thread, when it is about to be ended. */
void etw_claim_stop_own(const struct etw_calls *calls);

/* What another process has claimed, to be queried and nothing else. */
struct etw_claim etw_claim_of_slot(unsigned slot);

/* Accepts a zeroed claim. */
void etw_claim_release(struct etw_claim *claim);

/* The GUID to start the claim's session with. */
GUID etw_claim_guid(const struct etw_claim *claim, struct etw_interval_change change);

/* Fails with ERROR_WMI_INSTANCE_NOT_FOUND if the session of that name is another tool's. */
ULONG etw_claim_query(const struct etw_calls *calls, const struct etw_claim *claim,
                      struct etw_properties *properties);

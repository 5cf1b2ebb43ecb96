#include "format/etl/events/etw_wait_reason.h"

/* Values of KWAIT_REASON, in wdm.h and in phnt's ntkeapi.h. */
enum reason {
    EXECUTIVE = 0,
    FREE_PAGE = 1,
    PAGE_IN = 2,
    DELAY_EXECUTION = 4,
    USER_REQUEST = 6,
    REPEATED = 7, /* the first seven come again, with "Wr" before their names */
    QUEUE = 15,
    LPC_RECEIVE = 16,
    LPC_REPLY = 17,
    VIRTUAL_MEMORY = 18,
    PAGE_OUT = 19,
    KEYED_EVENT = 21,
    CPU_RATE_CONTROL = 24,
    RESOURCE = 27,
    MUTEX = 29,
    QUANTUM_END = 30,
    YIELD_EXECUTION = 33,
    FAST_MUTEX = 34,
    GUARDED_MUTEX = 35,
    ALERT_BY_THREAD_ID = 37,
    DEFERRED_PREEMPT = 38,
    PHYSICAL_FAULT = 39,
};

static unsigned plain(unsigned reason)
{
    return reason < 2 * REPEATED ? reason % REPEATED : reason;
}

enum wait_kind etw_wait_reason_kind(unsigned reason)
{
    switch (plain(reason)) {
    case FREE_PAGE ... PAGE_IN:
    case VIRTUAL_MEMORY ... PAGE_OUT:
    case PHYSICAL_FAULT:
        return WAIT_PAGE_FAULT;
    case DELAY_EXECUTION:
        return WAIT_SLEEP;
    case QUEUE ... LPC_RECEIVE:
        return WAIT_POLL;
    case LPC_REPLY:
        return WAIT_PIPE;
    case CPU_RATE_CONTROL:
        return WAIT_THROTTLED;
    case RESOURCE ... MUTEX:
    case FAST_MUTEX ... GUARDED_MUTEX:
        return WAIT_LOCK;
    case QUANTUM_END ... YIELD_EXECUTION:
    case DEFERRED_PREEMPT:
        return WAIT_PREEMPTED;
    default:
        return WAIT_OTHER;
    }
}

bool etw_wait_reason_fits_io(unsigned reason)
{
    return plain(reason) == EXECUTIVE || plain(reason) == PAGE_IN;
}

bool etw_wait_reason_is_requested(unsigned reason)
{
    return plain(reason) == USER_REQUEST || reason == QUEUE || reason == KEYED_EVENT ||
           reason == ALERT_BY_THREAD_ID;
}

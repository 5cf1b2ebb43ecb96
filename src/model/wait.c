#include "model/wait.h"

const char *wait_kind_key(enum wait_kind kind)
{
    static const char *const keys[WAIT_KIND_COUNT] = {
        [WAIT_OTHER] = "other",
        [WAIT_LOCK] = "lock",
        [WAIT_CONDITION] = "condition",
        [WAIT_DISK] = "disk",
        [WAIT_NETWORK] = "network",
        [WAIT_PIPE] = "pipe",
        [WAIT_SLEEP] = "sleep",
        [WAIT_PAGE_FAULT] = "page_fault",
        [WAIT_PREEMPTED] = "preempted",
        [WAIT_THROTTLED] = "throttled",
        [WAIT_RUN_QUEUE] = "run_queue",
        [WAIT_POLL] = "poll",
        [WAIT_CHILD] = "child",
        [WAIT_STOLEN] = "stolen",
        [WAIT_GC] = "gc",
    };
    return keys[kind];
}

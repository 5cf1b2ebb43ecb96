/* One thread of the target: when to look at it, and what a look yields. */
#pragma once

#include "base/map.h"
#include "capture/suspend/account.h"
#include "capture/suspend/awaited_lock.h"
#include "capture/suspend/call_site.h"
#include "capture/suspend/pinning.h"
#include "capture/suspend/sample_queue.h"
#include "capture/suspend/ticker.h"
#include "capture/suspend/wall_account.h"
#include "capture/suspend/watchdog.h"

#define WATCHED_THREAD_ACCESS \
    (THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION | SYNCHRONIZE)

/* A thread that has lately run, on a saturated machine. */
struct candidate {
    struct watched_thread *thread;
    uint64_t ran;            /* since the last tick */
    enum native_state state; /* Windows is asked again unless it is NATIVE_UNSURE */
    uint64_t cycles;
    bool is_running;
    bool is_done;
};

/* What one look found. The stack is in the watch. */
struct finding {
    struct snapshot snapshot; /* zero if the thread could not be held */
    uint64_t time;
    uint64_t argument; /* of NtWaitForAlertByThreadId, if it is in that and Windows tells */
    enum native_state state;
    enum wait_kind kind;
    bool is_blocked;
};

/* What all looks share. */
struct watch {
    struct native native;
    struct guardian guardian;
    struct account_clock clock;
    struct call_site_waits waits;
    struct sample_queue queue;
    struct ticker *ticker; /* borrowed */
    struct pinning pinning;
    ARRAY(struct candidate) candidates;
    uint64_t deadline; /* no thread is touched from then on */
    uint8_t *stack;
    size_t max_stack;
    uint64_t interval; /* between ticks */
    uint64_t pauses;
    uint64_t late_answers;
    uint64_t paused;    /* the nanoseconds of the others, which stopped a thread that could run */
    uint64_t look_time; /* the recent mean of a look at a wait */
    bool sees_waits;
    bool may_hold; /* a thread as it is given up: the guardian is watching */
    uint64_t tick_began;
    uint64_t tick_gap; /* since the one before */
    uint64_t wakeups;
    uint64_t held_lock; /* the last whose holder was sought in this tick, or 0 */
    struct kept_sample holder;
};

/* What the threads of one process share. */
struct watched_home {
    struct remote remote;
    struct map threads_by_id;
    struct call_site_cache sites;
    struct awaited_layout layout;
};

struct watched_thread {
    HANDLE handle;
    struct watched_home *home; /* borrowed */
    DWORD_PTR cpu;             /* where it was last found, as a mask, or 0 */
    DWORD_PTR cpus;            /* that it may use */
    uint64_t next_cpus_reading;
    uint64_t undisplaced; /* the CPU time for which it has lately escaped the sampler */
    struct account account;
    struct snapshot_bounds bounds;
    struct queued_event latest; /* sample */
    struct kept_sample usual;   /* takes what is owed at the end */
    /* Of a look that it has yet to answer: */
    struct context_request request;
    struct finding awaited;
    struct early_copy early;

    uint64_t next_naming;
    uint64_t next_life_check;
    /* Wine stops the first thread of a process for each read of its memory, on that thread's time.
     */
    bool serves_reads;

    /* In the analysis of waits: */
    struct wall_account wall;
    uint64_t cpu_paid;
    struct kept_sample wait;   /* that it was last found in */
    struct kept_sample holder; /* of that wait's lock; its tid is 0 if there is none */
    struct kept_sample ready;  /* where it was last found runnable */
    bool awaits_section;
};

/* Takes over the handle. */
NEVER_NULL struct watched_thread *watched_thread_create(const struct watch *watch, HANDLE handle,
                                                        struct watched_home *home, uint32_t tid,
                                                        bool is_newborn);

static inline bool watched_thread_is_awaited(const struct watched_thread *thread)
{
    return thread->request.serial;
}

/* Samples the thread if it is running, or if `may_seek_wait` and its wait is due for a look. On a
 * saturated machine the first only makes it a candidate. False once it has ended. */
bool watched_thread_visit(struct watched_thread *thread, struct watch *watch, bool may_seek_wait);

/* `now` is the time of the visit. True if the look shows that the thread lives. */
bool watched_thread_look(struct watched_thread *thread, struct watch *watch, bool was_running,
                         uint64_t now);

/* Copies its stack to the watch. False unless it was inside the critical section just then. */
bool watched_thread_snap_owner(struct watched_thread *thread, struct watch *watch, uint64_t section,
                               struct snapshot *snapshot);

/* Queues the time that it is still owed, and its exit if it has ended. */
void watched_thread_destroy(struct watched_thread *thread, struct watch *watch, bool has_ended);

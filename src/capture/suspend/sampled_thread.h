/* The state of one sampled thread, and the state that all threads share. stack_capture,
 * wait_sampling and thread_sampling work on it, each built on the one before. */
#pragma once

#include "base/map.h"
#include "capture/plan/plan_set.h"
#include "capture/suspend/awaited_lock.h"
#include "capture/suspend/cpu_attribution.h"
#include "capture/suspend/off_cpu_attribution.h"
#include "capture/suspend/pinning.h"
#include "capture/suspend/sample_queue.h"
#include "capture/suspend/syscall_site.h"
#include "capture/suspend/ticker.h"
#include "capture/suspend/watchdog.h"
#include "runtime/plan_runner.h"

#define SAMPLED_THREAD_ACCESS \
    (THREAD_SUSPEND_RESUME | THREAD_GET_CONTEXT | THREAD_QUERY_INFORMATION | SYNCHRONIZE)

enum {
    SUSPEND_MAX_ITEMS = 1 << 20, /* bytes */
};

/* A thread that has lately run, on a saturated machine. */
struct candidate {
    struct sampled_thread *thread;
    uint64_t ran;            /* since the last tick */
    enum native_state state; /* Windows is asked again unless it is NATIVE_UNSURE */
    uint64_t cycles;
    bool is_running;
    bool is_done;
};

/* What one poll found. The stack is in the sampler. */
struct observation {
    struct snapshot snapshot; /* zero if the thread could not be suspended */
    uint64_t time;
    uint64_t argument; /* of NtWaitForAlertByThreadId, if it is in that and Windows tells */
    enum native_state state;
    enum wait_kind kind;
    bool is_blocked;
};

/* What all polls share. The source's lock guards it. */
struct suspend_sampler {
    struct native native;
    struct watchdog watchdog;
    struct cpu_clock clock;
    struct syscall_site_waits waits;
    struct sample_queue queue;
    struct ticker *ticker; /* borrowed */
    struct pinning pinning;
    ARRAY(struct candidate) candidates;
    uint64_t deadline; /* no thread is touched from then on */
    uint8_t *stack;    /* with room for SUSPEND_MAX_ITEMS more */
    size_t max_stack;
    struct plan_set plans;
    struct plan_runner runner;
    uint64_t interval; /* between ticks */
    uint64_t suspensions;
    uint64_t late_replies;
    uint64_t suspended_time; /* in nanoseconds, without the late replies */
    uint64_t poll_time;      /* the recent mean of a poll of a wait */
    bool sees_waits;
    bool may_suspend; /* for a last poll at the end: the watchdog is alive */
    uint64_t tick_began;
    uint64_t tick_gap; /* since the one before */
    uint64_t wakeups;
    uint64_t held_lock; /* the last whose holder was sought in this tick, or 0 */
    struct kept_sample holder;
};

/* What the threads of one process share. */
struct process_shared {
    struct remote remote;
    struct map threads_by_id;
    struct syscall_site_cache sites;
    struct awaited_layout layout;
};

struct sampled_thread {
    HANDLE handle;
    struct process_shared *process; /* borrowed */
    DWORD_PTR cpu;                  /* where it was last found, as a mask, or 0 */
    DWORD_PTR cpus;                 /* that it may use */
    uint64_t next_cpus_reading;
    uint64_t undisplaced; /* the CPU time for which it has lately escaped the sampler */
    struct cpu_attribution cpu_time;
    struct snapshot_bounds bounds;
    struct queued_event latest; /* sample */
    struct kept_sample usual;   /* gets the time that is unattributed at the end */
    /* Of a poll whose reply is pending: */
    struct context_request request;
    struct observation pending;
    struct early_copy early;

    uint64_t next_naming;
    uint64_t renames_until; /* till then, its name is read for each sample */
    uint64_t next_life_check;
    /* Wine stops the first thread of a process for each read of its memory, on that thread's time.
     */
    bool serves_reads;

    /* In the analysis of waits: */
    struct off_cpu_attribution off_cpu;
    uint64_t cpu_reported;
    struct kept_sample wait;   /* that it was last found in */
    struct kept_sample holder; /* of that wait's lock; its tid is 0 if there is none */
    struct kept_sample ready;  /* where it was last found runnable */
    bool awaits_section;
};

/* Takes over the handle. */
NEVER_NULL struct sampled_thread *sampled_thread_create(const struct suspend_sampler *sampler,
                                                        HANDLE handle,
                                                        struct process_shared *process,
                                                        uint32_t tid, bool is_new);

static inline bool sampled_thread_is_pending(const struct sampled_thread *thread)
{
    return thread->request.serial;
}

/* Reads its name into `latest`, unless that was done lately. */
void sampled_thread_update_name(struct sampled_thread *thread,
                                const struct suspend_sampler *sampler, uint64_t now);

/* Keeps what a poll has found so far, until the thread's registers arrive. */
void sampled_thread_set_pending(struct sampled_thread *thread, struct observation observation);

/* Frees it, and takes it out of its process's table. */
void sampled_thread_destroy(struct sampled_thread *thread);

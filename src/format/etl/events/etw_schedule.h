/* A model of the scheduler: follows each thread through context switches and wakeups, and queues an
 * event for each run and each wait.
 *
 * Windows walks the stack of the incoming thread, so a wait gets its stack when it ends. No call
 * queues more than ETW_SCHEDULE_MAX_EVENTS events. */
#pragma once

#include "base/time_sampling.h"
#include "format/etl/events/etw_deferred.h"
#include "format/etl/events/etw_gaps.h"

enum {
    ETW_SCHEDULE_MAX_EVENTS = 12,
    ETW_MAX_FILE_CALLS = 3, /* one inside another */
};

enum etw_state {
    ETW_UNSEEN, /* in one unknown state since the first switch */
    ETW_RUNNING,
    ETW_BLOCKED,
    ETW_READY,
    ETW_EXITING, /* it has ended, and may run on in the kernel */
    ETW_EXITED,
};

struct etw_short_waits {
    struct wait_sampler sampler;
    uint64_t slot_count;
};

struct etw_thread {
    uint32_t pid; /* UINT32_MAX if no record has given it */
    uint32_t tid;
    enum etw_state state;
    uint16_t cpu; /* while it runs */
    uint64_t since;
    uint64_t ran; /* CPU time that is not yet in an event */
    uint64_t ran_since;
    struct etw_deferred wait;              /* while it is off the CPU */
    struct etw_short_waits short_waits[2]; /* for a CPU, and others */
    bool was_readied_early;                /* on another CPU, while it was still leaving its own */
    /* In a forced walk, the observer wakes a blocked thread only to get its stack. The thread still
     * counts as blocked meanwhile: */
    bool awaits_forced_walk;    /* it has been woken, and waits for a CPU */
    uint64_t forced_walk_since; /* when it got the CPU; otherwise 0 */
    bool may_await_io;
    struct etw_file_call calls[ETW_MAX_FILE_CALLS]; /* that have not ended, the newest first */
    /* Its last disk request to complete during this wait: */
    uint64_t completed_at;
    struct etw_file completed_file;
    uint32_t completed_disk;
};

struct etw_schedule {
    struct etw_deferred_queue *deferred_queue; /* these two are borrowed */
    struct etw_files *files;
    uint64_t short_wait; /* ticks */
    uint32_t observer;   /* a process that wakes others only to have their stacks walked, or 0 */
    struct etw_gaps gaps;
    uint64_t wakeups;
    struct map by_tid;
    ARRAY(struct etw_thread *) threads;
    size_t closed_count;
    struct arena storage;
};

void etw_schedule_init(struct etw_schedule *schedule, struct etw_deferred_queue *deferred_queue,
                       struct etw_files *files, uint64_t ticks_per_second);
void etw_schedule_deinit(struct etw_schedule *schedule);

/* For records of the class Thread. The first only looks for gaps, and says whether the record is a
 * switch. The second gives false for a malformed one. */
bool etw_schedule_preview(struct etw_schedule *schedule, const struct etw_record *record);
bool etw_schedule_read(struct etw_schedule *schedule, const struct etw_record *record);

/* Records that a timer sample found the thread on a CPU. */
void etw_schedule_see_running(struct etw_schedule *schedule, uint32_t tid, uint16_t cpu);

/* NULL if no record has mentioned it. */
struct etw_thread *etw_schedule_find(const struct etw_schedule *schedule, uint32_t tid);

/* Queues what one more thread was doing when the trace ended. False if none is left. It follows
 * etw_gaps_finish. */
bool etw_schedule_close_next(struct etw_schedule *schedule);

#include "capture/suspend/suspension.h"

#include "os/os.h"

#define UNWRITTEN ((ULONG)-1)
/* What a thread may have run between our reading of its times and its suspension. */
#define MAX_LAST_RUN (200 * MILLISECOND)

/* The access right STATECHANGE_SET_ATTRIBUTES, and THREAD_STATE_CHANGE_TYPE, in phnt's
 * ntpsapi.h. */
enum {
    THREAD_STATE_CHANGE_STATE = 1,
    CHANGE_SUSPEND = 0,
    CHANGE_RESUME = 1,
};

enum {
    STAGE_FREE,
    STAGE_TAKEN,     /* from just before the suspension */
    STAGE_RETURNING, /* from just before the resumption */
    STAGE_MASK,
};

enum {
    OBSERVE_MILLISECONDS = 100,
};

static uint64_t at_stage(uint64_t state, unsigned stage)
{
    return (state & ~(uint64_t)STAGE_MASK) | stage;
}

static HANDLE create_state_change(const struct native *native, HANDLE thread)
{
    HANDLE change;
    return native->create_state_change &&
                   native->create_state_change(&change, THREAD_STATE_CHANGE_STATE, NULL, thread,
                                               0) >= 0
               ? change
               : NULL;
}

/* False if the watchdog has taken the suspension, and with it the handle of its state change. */
static bool leave_taken(struct suspend_record *record, unsigned stage)
{
    uint64_t state = at_stage(record->state, STAGE_TAKEN);
    return atomic_compare_exchange_strong(&record->state, &state, at_stage(state, stage));
}

bool suspension_begin(struct suspend_record *record, const struct native *native, HANDLE thread,
                      uint32_t tid)
{
    HANDLE change = create_state_change(native, thread);
    record->state_change = change;
    record->tid = tid;
    record->times = change ? (struct native_times){0} : native_thread_times(thread);
    record->count_before_suspending = record->count_before_resuming = UNWRITTEN;
    if (native_suspend_count(native, thread) <= 0) {
        record->state = at_stage(record->state + STAGE_MASK + 1, STAGE_TAKEN);
        if ((change ? native->change_state(change, thread, CHANGE_SUSPEND, NULL, 0, 0)
                    : native->suspend(thread, &record->count_before_suspending)) >= 0)
            return true;
        if (!leave_taken(record, STAGE_FREE))
            return false;
    }
    api_close_pointer(&change);
    return false;
}

bool suspension_end(struct suspend_record *record, const struct native *native, HANDLE thread)
{
    if (!leave_taken(record, STAGE_RETURNING))
        return false;
    HANDLE change = record->state_change;
    if (change)
        native->change_state(change, thread, CHANGE_RESUME, NULL, 0, 0);
    else
        native->resume(thread, &record->count_before_resuming);
    api_close_pointer(&change);
    record->state = at_stage(record->state, STAGE_FREE);
    return true;
}

uint64_t suspension_current(const struct suspend_record *record)
{
    uint64_t state = record->state;
    return (state & STAGE_MASK) == STAGE_FREE ? 0 : state;
}

/* Wine's calls are messages to its server, and a process can die before the reply. The thread was
 * free just before, so a suspension that does not go away is taken to be ours. */
static bool stays_suspended(const struct native *native, HANDLE thread)
{
    for (int waited = 0; waited < OBSERVE_MILLISECONDS; waited++) {
        if (native_suspend_count(native, thread) <= 0)
            return false;
        Sleep(1);
    }
    return true;
}

/* The thread that we have suspended, or NULL. */
static HANDLE open_suspended(const struct suspend_record *record, const struct native *native,
                             uint64_t suspension)
{
    if (!suspension || record->state_change || record->count_before_resuming != UNWRITTEN)
        return NULL;
    HANDLE thread =
        OpenThread(THREAD_SUSPEND_RESUME | THREAD_QUERY_INFORMATION, FALSE, record->tid);
    bool is_suspended = record->count_before_suspending != UNWRITTEN;
    if (native->is_wine && (!is_suspended || (suspension & STAGE_MASK) == STAGE_RETURNING))
        is_suspended = stays_suspended(native, thread);
    if (is_suspended && native_thread_times(thread).birth == record->times.birth)
        return thread;
    api_close_pointer(&thread);
    return NULL;
}

bool suspension_rescue(struct suspend_record *record, const struct native *native, HANDLE sampler,
                       uint64_t suspension)
{
    HANDLE change = record->state_change;
    AUTO_HANDLE HANDLE thread = open_suspended(record, native, suspension);
    if (!thread && !change)
        return true;
    /* On waking it would resume the thread a second time. */
    if ((suspension & STAGE_MASK) == STAGE_RETURNING)
        return record->state != suspension;
    if (!atomic_compare_exchange_strong(&record->state, &suspension,
                                        at_stage(suspension, STAGE_FREE)))
        return true;
    if (change)
        DuplicateHandle(sampler, change, NULL, NULL, 0, FALSE, DUPLICATE_CLOSE_SOURCE);
    else
        ResumeThread(thread);
    record->rescues++;
    return true;
}

bool suspension_undo(struct suspend_record *record, const struct native *native)
{
    AUTO_HANDLE HANDLE thread = open_suspended(record, native, suspension_current(record));
    return thread && native->resume(thread, &record->count_before_resuming) >= 0;
}

uint32_t suspension_undo_later(const struct suspend_record *record, const struct native *native)
{
    AUTO_HANDLE HANDLE thread = open_suspended(record, native, suspension_current(record));
    /* A suspension of a thread that has run since is not ours, nor is one that soon ends. */
    if (!thread || native_thread_times(thread).user > record->times.user + MAX_LAST_RUN ||
        (native_suspend_count(native, thread) >= 0 && !stays_suspended(native, thread)))
        return 0;
    return (LONG)ResumeThread(thread) > 0 ? GetProcessIdOfThread(thread) : 0;
}

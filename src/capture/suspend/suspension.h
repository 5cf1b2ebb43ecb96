/* Suspends one thread at a time, and keeps a record from which the watchdog can undo that.
 *
 * Nothing that we write before or after a call could tell whether we died before or after it. So
 * the kernel writes the record: each call's result points into it, and a thread that is killed
 * finishes its system call first.
 *
 * From Server 2022 on, a suspension belongs to a state-change object, and Windows itself undoes it
 * when the object's handle is closed, as it is when we die. */
#pragma once

#include <stdatomic.h>

#include "capture/suspend/native.h"

/* It lies in memory that both processes share, and starts as zeros. */
struct suspend_record {
    _Atomic uint64_t state; /* the suspension's serial number and its stage */
    HANDLE state_change;    /* the sampler's handle, if the suspension has one */
    struct native_times times;
    uint32_t tid;
    volatile ULONG count_before_suspending;
    volatile ULONG count_before_resuming;
    _Atomic uint32_t rescues; /* of threads from a sampler that had stalled */
};

/* False if the thread has gone, or if somebody else has it suspended. A state-change object needs
 * THREAD_SET_INFORMATION. */
MUST_CHECK bool suspension_begin(struct suspend_record *record, const struct native *native,
                                 HANDLE thread, uint32_t tid);

/* False if the watchdog had resumed the thread already, so that what was read from it is void. */
MUST_CHECK bool suspension_end(struct suspend_record *record, const struct native *native,
                               HANDLE thread);

/* The rest is for the watchdog. */

/* A number that stays the same for as long as one suspension makes no progress, or 0 between
 * suspensions. */
uint64_t suspension_current(const struct suspend_record *record);

/* Undoes that suspension for a stalled sampler that may wake up. False if that is safe only once
 * the sampler is dead. */
bool suspension_rescue(struct suspend_record *record, const struct native *native, HANDLE sampler,
                       uint64_t suspension);

/* Once the sampler is dead, resumes the thread that it had suspended. False if there was none. */
bool suspension_undo(struct suspend_record *record, const struct native *native);

/* The same for a later run, by when somebody may have resumed the thread, and another suspended it.
 * Returns the thread's pid, or 0. */
uint32_t suspension_undo_later(const struct suspend_record *record, const struct native *native);

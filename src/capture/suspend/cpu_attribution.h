/* Attributes the CPU time that a thread's clock shows to the samples that find it running.
 *
 * If a thread has run and is then found waiting, that time is kept for the next such sample. Each
 * sample weighs about one tick, and the difference from the thread's clock is spread over a few
 * samples, so that neither a coarse clock nor sampling noise lands on one stack. */
#pragma once

#include "os/windows/api.h"

struct cpu_clock {
    double cycle; /* in nanoseconds, or 0 where cycles are not counted */
};

/* A zeroed one is that of a thread that has yet to run. Times are in nanoseconds. */
struct cpu_attribution {
    uint64_t used;
    uint64_t attributed; /* includes `initial` */
    uint64_t discarded;
    uint64_t initial;         /* its CPU time before the attach */
    uint64_t blocked_reading; /* its clock at the last check, which stands still while it waits */
    bool was_polled;          /* while it waited, which advances its clock a little */
    uint64_t kernel_used;
    uint64_t kernel_attributed;
    uint64_t kernel_at_request; /* `kernel_used` when a request was last left pending */
    uint64_t poll_threshold;    /* the clock must pass this before the next poll */
    uint64_t moved_at;          /* when its clock last moved */
    uint64_t young_until;
    unsigned usual_lead; /* a majority vote: recent samples at the usual stack, less the others */
};

struct cpu_clock cpu_clock_calibrate(void);

/* Past CPU time is attributed only for a thread that started during the recording. */
void cpu_attribution_init(struct cpu_attribution *self, const struct cpu_clock *clock,
                          HANDLE thread, bool is_new, uint64_t now);

/* Reads the thread's clock, and says whether it may be running. */
bool cpu_attribution_update(struct cpu_attribution *self, const struct cpu_clock *clock,
                            HANDLE thread, uint64_t now);

/* Whether its clock has advanced since the last call, by more than our own poll caused. */
bool cpu_attribution_has_run(struct cpu_attribution *self);

/* The CPU time that its samples are to add up to. */
uint64_t cpu_attribution_total(const struct cpu_attribution *self);

/* Notes that a suspension found the thread waiting. */
void cpu_attribution_note_wait(struct cpu_attribution *self);

/* Discards unattributed time, up to a total of `limit` over the thread's life. */
void cpu_attribution_discard(struct cpu_attribution *self, uint64_t limit);

/* The weight of a sample that found it running, or 0 if all its time is attributed. */
uint64_t cpu_attribution_take(struct cpu_attribution *self, uint64_t interval, uint64_t now);

/* The same for one in a system call, where it may be blocked: it gets only time in the kernel. */
uint64_t cpu_attribution_take_kernel(struct cpu_attribution *self, HANDLE thread,
                                     uint64_t interval);

/* A thread that uses CPU time while its request is pending is inside one system call. The first
 * marks the start of that, and the second gives its kernel time since. */
void cpu_attribution_note_pending(struct cpu_attribution *self, HANDLE thread);
uint64_t cpu_attribution_take_pending(struct cpu_attribution *self, HANDLE thread);

/* Counts a sample in the vote for the thread's usual stack. True if this one's is now that. The
 * usual stack gets the time that is left at the end, since the very last sample tends to show only
 * the thread's exit path. */
bool cpu_attribution_vote(struct cpu_attribution *self, bool is_usual);

/* The time that is unattributed at the end, or 0 if that is within sampling noise. */
uint64_t cpu_attribution_finish(struct cpu_attribution *self, bool has_samples, uint64_t interval,
                                uint64_t now);

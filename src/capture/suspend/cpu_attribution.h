/* Keeps the CPU time that a thread has used, and pays it out to the samples that find it running.
 *
 * A thread that has worked and is then found waiting keeps its balance for the next such sample.
 * Each of those stands for about one tick, and the thread's clock corrects that over a few samples,
 * so that neither a coarse clock nor an unlucky run lands on one stack. */
#pragma once

#include "os/windows/api.h"

struct cpu_clock {
    double cycle; /* in nanoseconds, or 0 where cycles are not counted */
};

/* A zeroed account is that of a thread that has yet to run. Times are in nanoseconds. */
struct cpu_attribution {
    uint64_t used;
    uint64_t attributed; /* includes what it had used before we came */
    uint64_t discarded;
    uint64_t initial;         /* what it had used before we came */
    uint64_t blocked_reading; /* what its clock shows for as long as it stays in its wait */
    bool was_polled; /* from a look that found it waiting, which ran the clock on a little */
    uint64_t kernel_used;
    uint64_t kernel_attributed;
    uint64_t kernel_at_request; /* what it had used there when it last failed to answer */
    uint64_t poll_threshold;    /* what it must have used to deserve another look */
    uint64_t moved_at;          /* when its clock last moved */
    uint64_t young_until;
    unsigned usual_lead; /* of its recent samples in the usual place, over all the others */
};

struct cpu_clock cpu_clock_calibrate(void);

/* Only a thread that was born while we watched is owed for its past. */
void cpu_attribution_init(struct cpu_attribution *self, const struct cpu_clock *clock,
                          HANDLE thread, bool is_new, uint64_t now);

/* Reads the thread's clock, and says whether it may be running. */
bool cpu_attribution_update(struct cpu_attribution *self, const struct cpu_clock *clock,
                            HANDLE thread, uint64_t now);

/* Whether the last update shows that it has run since this was last asked, beyond what our look
 * made it. */
bool cpu_attribution_has_run(struct cpu_attribution *self);

/* The CPU time that its samples are to add up to. */
uint64_t cpu_attribution_total(const struct cpu_attribution *self);

/* Notes that a suspension found the thread waiting. */
void cpu_attribution_note_wait(struct cpu_attribution *self);

/* Writes off what it is owed, until that has come to `limit` over its life. */
void cpu_attribution_discard(struct cpu_attribution *self, uint64_t limit);

/* The weight of a sample that found it running, or 0 if it is owed nothing. */
uint64_t cpu_attribution_take(struct cpu_attribution *self, uint64_t interval, uint64_t now);

/* The same for one in a system call, where it may be blocked: it gets only time in the kernel. */
uint64_t cpu_attribution_take_kernel(struct cpu_attribution *self, HANDLE thread,
                                     uint64_t interval);

/* A thread that works without answering does so inside one system call. The first notes that it has
 * not answered, and the second pays the time that it has worked there since. */
void cpu_attribution_note_pending(struct cpu_attribution *self, HANDLE thread);
uint64_t cpu_attribution_take_pending(struct cpu_attribution *self, HANDLE thread);

/* Counts a paid sample. True if its place is now the usual one, which takes what is owed at the
 * end: the very last sample tends to show only how the thread winds down. */
bool cpu_attribution_vote(struct cpu_attribution *self, bool is_usual);

/* What is still owed at the end, where that is more than chance. */
uint64_t cpu_attribution_finish(struct cpu_attribution *self, bool has_samples, uint64_t interval,
                                uint64_t now);

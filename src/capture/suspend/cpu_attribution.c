#include "capture/suspend/cpu_attribution.h"

#include "base/time_sampling.h"
#include "capture/suspend/native.h"
#include "os/os.h"

#define COARSE_STEP (16 * MILLISECOND)
/* A coarse clock stands still for long while a thread works in short bursts. */
#define COARSE_ACTIVE_TIME (250 * MILLISECOND)
/* Suspending a waiting thread runs it inside the kernel, which must not trigger another poll. */
#define POLL_CPU_COST (50 * MICROSECOND)
/* Most short-lived threads are never sampled, so a young thread's sample weighs a whole tick even
 * if it has used less. If it lives on, its later samples weigh less. */
#define YOUNG_THREAD_TIME (30 * MILLISECOND)

enum {
    CALIBRATIONS = 5,
    SPREAD_SAMPLES = 4,
    MAX_VOTE_LEAD = 2 * SPREAD_SAMPLES, /* time from before so many samples has been attributed */
};

/* Cycles pass at the fixed rate of the time-stamp counter. A preemption only makes them seem
 * longer, so the shortest of a few measurements is the true one. */
struct cpu_clock cpu_clock_calibrate(void)
{
    struct cpu_clock clock = {0};
    for (int round = 0; round < CALIBRATIONS; round++) {
        ULONG64 first;
        ULONG64 last;
        uint64_t began = os_monotonic_time();
        if (!QueryThreadCycleTime(GetCurrentThread(), &first))
            break;
        while (os_monotonic_time() - began < MILLISECOND)
            YieldProcessor();
        if (!QueryThreadCycleTime(GetCurrentThread(), &last) || last <= first)
            continue;
        double cycle = (double)(os_monotonic_time() - began) / (double)(last - first);
        clock.cycle = clock.cycle ? MIN(clock.cycle, cycle) : cycle;
    }
    return clock;
}

/* Returns the total, or 0 once the thread has gone. */
static uint64_t read_times(struct cpu_attribution *self, HANDLE thread)
{
    FILETIME unused;
    FILETIME kernel;
    FILETIME user;
    if (!GetThreadTimes(thread, &unused, &unused, &kernel, &user))
        return 0;
    self->kernel_used = MAX(self->kernel_used, native_time(kernel));
    return native_time(kernel) + native_time(user);
}

static uint64_t read_clock(struct cpu_attribution *self, const struct cpu_clock *clock,
                           HANDLE thread)
{
    return clock->cycle ? (uint64_t)((double)native_thread_cycles(thread) * clock->cycle)
                        : read_times(self, thread);
}

void cpu_attribution_init(struct cpu_attribution *self, const struct cpu_clock *clock,
                          HANDLE thread, bool is_new, uint64_t now)
{
    if (is_new) {
        *self = (struct cpu_attribution){.moved_at = now, .young_until = now + YOUNG_THREAD_TIME};
        return;
    }
    *self = (struct cpu_attribution){0};
    self->used = read_clock(self, clock, thread);
    self->attributed = self->poll_threshold = self->initial = self->blocked_reading = self->used;
    if (clock->cycle)
        read_times(self, thread);
    self->kernel_attributed = self->kernel_used;
}

bool cpu_attribution_update(struct cpu_attribution *self, const struct cpu_clock *clock,
                            HANDLE thread, uint64_t now)
{
    uint64_t used = read_clock(self, clock, thread);
    if (used > self->used) {
        self->used = used;
        self->moved_at = now;
    }
    bool has_unattributed = self->used > self->attributed || now < self->young_until;
    if (!clock->cycle)
        return has_unattributed && now - self->moved_at < COARSE_ACTIVE_TIME;
    if (used <= self->poll_threshold)
        return false;
    self->poll_threshold = used;
    return has_unattributed;
}

bool cpu_attribution_has_run(struct cpu_attribution *self)
{
    bool has_run = self->used > self->blocked_reading + (self->was_polled ? POLL_CPU_COST : 0);
    self->blocked_reading = self->used;
    self->was_polled = false;
    return has_run;
}

uint64_t cpu_attribution_total(const struct cpu_attribution *self)
{
    return time_excess(self->used, self->initial + self->discarded);
}

void cpu_attribution_note_wait(struct cpu_attribution *self)
{
    self->was_polled = true;
    self->poll_threshold = self->used + POLL_CPU_COST;
}

void cpu_attribution_discard(struct cpu_attribution *self, uint64_t limit)
{
    uint64_t amount =
        MIN(time_excess(self->used, self->attributed), time_excess(limit, self->discarded));
    self->discarded += amount;
    self->attributed += amount;
    self->kernel_attributed = MIN(self->kernel_attributed + amount, self->kernel_used);
}

static uint64_t next_weight(uint64_t unattributed, uint64_t interval)
{
    return MIN(unattributed,
               interval + time_excess(unattributed, interval + COARSE_STEP) / SPREAD_SAMPLES);
}

uint64_t cpu_attribution_take(struct cpu_attribution *self, uint64_t interval, uint64_t now)
{
    uint64_t weight = now < self->young_until
                          ? interval
                          : next_weight(time_excess(self->used, self->attributed), interval);
    self->attributed += weight;
    return weight;
}

uint64_t cpu_attribution_take_kernel(struct cpu_attribution *self, HANDLE thread, uint64_t interval)
{
    read_times(self, thread);
    uint64_t unattributed = time_excess(self->used, self->attributed);
    uint64_t weight = next_weight(
        MIN(unattributed, time_excess(self->kernel_used, self->kernel_attributed)), interval);
    self->attributed += weight;
    self->kernel_attributed += weight;
    return weight;
}

void cpu_attribution_note_pending(struct cpu_attribution *self, HANDLE thread)
{
    read_times(self, thread);
    self->kernel_at_request = self->kernel_used;
}

uint64_t cpu_attribution_take_pending(struct cpu_attribution *self, HANDLE thread)
{
    read_times(self, thread);
    uint64_t weight = self->kernel_used - self->kernel_at_request;
    /* One step of the clock may have come after the reply. */
    if (weight <= COARSE_STEP)
        return 0;
    self->attributed += weight;
    self->kernel_attributed += weight;
    return weight;
}

bool cpu_attribution_vote(struct cpu_attribution *self, bool is_usual)
{
    if (self->usual_lead && !is_usual) {
        self->usual_lead--;
        return false;
    }
    self->usual_lead = MIN(self->usual_lead + 1, (unsigned)MAX_VOTE_LEAD);
    return true;
}

uint64_t cpu_attribution_finish(struct cpu_attribution *self, bool has_samples, uint64_t interval,
                                uint64_t now)
{
    uint64_t unattributed = time_excess(self->used, self->attributed);
    bool is_noise =
        now < self->young_until || (!has_samples && unattributed <= MAX(interval, COARSE_STEP));
    return is_noise ? 0 : unattributed;
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Divides a thread's life into running, ready and blocked time, and picks the waits to keep.
 *
 * The tracepoints' times cut the life into timeslices and waits, so the states add up. The
 * scheduler's totals say how much of it the thread ran. They also reveal the events for which the
 * kernel did not run our programs, and give the times of the waits that those began or ended. */
#pragma once

#include "base/time_sampling.h"
#include "capture/bpf/records.h"
#include "capture/bpf/schedstat.bpf.h"

enum {
    MAX_RUNTIME_SKEW = 200000,
};

enum phase {
    PHASE_RUNNING,
    PHASE_BLOCKED,
    PHASE_READY,
};

struct thread_timing {
    __u64 since;             /* when it last took or left the CPU */
    struct schedstat totals; /* at that time */
    /* What the scheduler has charged beyond the time between the switches. It starts a thread's
     * clock at the wakeup if the CPU is idle, so this is moved out of the next wait for a CPU. */
    __s64 runtime_skew;
    struct record_totals unsent;
    struct record_times wait; /* the present one, or the last */
    struct wait_sampler blocked;
    struct wait_sampler ready;
    __u8 phase;
    bool began_earlier;   /* it entered this state before we began to trace it */
    bool was_woken_early; /* while still on its CPU: a wakeup can precede the switch */
};

__u64 wait_threshold; /* shorter waits are sampled; user space raises it to limit their rate */

static __always_inline __u64 excess(__u64 value, __u64 base)
{
    return (__s64)(value - base) > 0 ? value - base : 0;
}

static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
    return value < limit ? value : limit;
}

static __always_inline uint32_t draw_point(__attribute__((unused)) void *context, uint32_t slot)
{
    return (__u64)bpf_get_prandom_u32() * slot >> 32;
}

/* The wait's weight, or 0 if it is not kept. It is not static, so that it is verified once. */
__noinline __u64 weigh(struct wait_sampler *sampler, __u64 length)
{
    return sampler ? wait_sampler_weigh(sampler, length, wait_threshold, draw_point, NULL) : length;
}

static __always_inline void begin_phase(struct thread_timing *timing,
                                        const struct schedstat *totals, __u64 now, enum phase phase)
{
    timing->since = now;
    timing->totals = *totals;
    if (phase != PHASE_RUNNING)
        timing->wait = (struct record_times){.since = now, .woken = now};
    /* A waker on another CPU reads the phase first. */
    barrier();
    timing->phase = phase;
}

/* Whether we saw the switch that began the thread's present timeslice. */
static __always_inline bool timing_saw_switch_in(const struct thread_timing *timing, __u64 switches)
{
    return timing->phase == PHASE_RUNNING && timing->totals.switches == switches;
}

/* Ends a timeslice. The scheduler's run time is exact only at a switch. */
static __always_inline void timing_end_timeslice(struct thread_timing *timing,
                                                 const struct schedstat *totals, __u64 now,
                                                 bool is_at_switch)
{
    __u64 length = excess(now, timing->since);
    __u64 stolen = at_most(excess(totals->steal_clock, timing->totals.steal_clock), length);
    timing->unsent.ran += length - stolen;
    if (is_at_switch && !timing->began_earlier)
        timing->runtime_skew +=
            (__s64)(totals->runtime - timing->totals.runtime - (length - stolen));
    if (stolen) {
        timing->unsent.ready += stolen;
        timing->unsent.stolen_weight += weigh(&timing->ready, stolen);
    }
}

static __always_inline void timing_switch_out(struct thread_timing *timing,
                                              const struct schedstat *totals, __u64 now,
                                              enum phase phase)
{
    timing_end_timeslice(timing, totals, now, true);
    timing->began_earlier = false;
    struct schedstat after = *totals;
    after.switches++;
    begin_phase(timing, &after, now, phase);
}

/* Moves that much of a wait's length into the running time. A negative part goes the other way. */
static __always_inline __u64 absorb_skew(struct thread_timing *timing, __u64 length, __s64 part)
{
    part = part < (__s64)length ? part : (__s64)length;
    timing->runtime_skew -= part;
    timing->unsent.ran += part;
    return length - part;
}

static __always_inline void end_block(struct thread_timing *timing, __u64 woken)
{
    struct record_times *wait = &timing->wait;
    wait->woken = woken;
    wait->was_woken = true;
    wait->blocked = woken - wait->since;
    /* Skew that the waits for a CPU were too short to absorb comes out of the blocked time. */
    if (timing->runtime_skew > MAX_RUNTIME_SKEW)
        wait->blocked = absorb_skew(timing, wait->blocked, timing->runtime_skew);
    wait->blocked_weight = weigh(&timing->blocked, wait->blocked);
    timing->unsent.blocked += wait->blocked;
    timing->phase = PHASE_READY;
}

/* False unless this wakeup ends the wait that we saw begin. */
static __always_inline bool timing_wake(struct thread_timing *timing,
                                        const struct schedstat *totals)
{
    if (timing->phase != PHASE_BLOCKED) {
        timing->was_woken_early = true;
        return false;
    }
    barrier();
    if (totals->switches != timing->totals.switches || totals->runtime != timing->totals.runtime)
        return false;
    end_block(timing, timing->since + excess(bpf_ktime_get_ns(), timing->since));
    return true;
}

/* Ends the time off the CPU, which `wait` then describes. `is_late` means that we missed the switch
 * in. Returns how long the thread ran without our seeing it. */
static __always_inline __u64 timing_end_wait(struct thread_timing *timing,
                                             const struct schedstat *totals, __u64 now,
                                             bool is_late)
{
    struct record_times *wait = &timing->wait;
    bool was_running = timing->phase == PHASE_RUNNING;
    __u64 switches_out = excess(totals->switches, timing->totals.switches);
    if (was_running)
        *wait = (struct record_times){.since = timing->since, .woken = timing->since};
    wait->is_merged = was_running || switches_out;
    __u32 missed = is_late + excess(2 * switches_out, was_running);
    __u64 rest = excess(now, wait->woken);
    __u64 ran = 0;
    if (wait->is_merged || is_late)
        ran = at_most(excess(totals->runtime, timing->totals.runtime), rest);
    __u64 ready = rest - ran;
    if (wait->is_merged || timing->phase == PHASE_BLOCKED) {
        missed += timing->phase == PHASE_BLOCKED && !timing->was_woken_early;
        __u64 blocked = excess(ready, excess(totals->run_delay, timing->totals.run_delay));
        __u64 earlier_weight = wait->blocked_weight;
        wait->since = wait->woken;
        end_block(timing, wait->since + blocked);
        wait->blocked_weight += earlier_weight;
        ready -= blocked;
    }
    wait->ready = absorb_skew(timing, ready, timing->runtime_skew);
    wait->ready_weight = weigh(&timing->ready, wait->ready);
    wait->is_reconstructed = missed != 0;
    timing->unsent.ready += wait->ready;
    timing->unsent.missed_events += missed;
    return ran;
}

/* Follows timing_end_wait, with its result. */
static __always_inline void timing_switch_in(struct thread_timing *timing,
                                             const struct schedstat *totals, __u64 now, __u64 ran)
{
    timing->unsent.ran += ran;
    timing->began_earlier = timing->was_woken_early = false;
    begin_phase(timing, totals, now, PHASE_RUNNING);
}

/* Ends the present state, at the thread's exit or the end of the recording. */
static __always_inline void timing_close(struct thread_timing *timing,
                                         const struct schedstat *totals, __u64 now, bool is_on_cpu)
{
    if (timing_saw_switch_in(timing, totals->switches)) {
        timing_end_timeslice(timing, totals, now, false);
        timing->wait = (struct record_times){.since = now};
    } else {
        timing->was_woken_early |= !is_on_cpu; /* no wakeup is due yet */
        __u64 ran = timing_end_wait(timing, totals, now, is_on_cpu);
        timing->unsent.ran += ran;
    }
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Divides a thread's life into running, ready and blocked time, and picks the waits to keep.
 *
 * The tracepoints' times cut the life into stays on a CPU and waits, so the states add up. The
 * scheduler's totals say how much of it the thread ran. They also reveal the events for which the
 * kernel did not run our programs, and give the times of the waits that those began or ended. */
#pragma once

#include "capture/bpf/records.h"
#include "capture/bpf/schedstat.bpf.h"

enum {
    MAX_RUNTIME_LEAD = 200000,
};

enum phase {
    PHASE_RUNNING,
    PHASE_BLOCKED,
    PHASE_READY,
};

/* Short waits are laid end to end, and that line is cut into stretches. The wait at a random mark
 * in each is kept, and weighs as much as the stretch. So each has a chance in proportion to its
 * length, and a total is never wrong by more than a stretch. */
struct meter {
    __s64 to_mark;
    __u32 stretch;
    __u32 past_mark;
};

struct account {
    __u64 since;             /* when it last took or left the CPU */
    struct schedstat totals; /* at that time */
    /* What the scheduler has charged beyond the time between the switches. It starts a thread's
     * clock at the wakeup if the CPU is idle, so this is moved out of the next wait for a CPU. */
    __s64 runtime_lead;
    struct record_totals unsent;
    struct record_times wait; /* the present one, or the last */
    struct meter blocked;
    struct meter ready;
    __u8 phase;
    bool began_earlier;   /* it has been in this state since before we met it */
    bool was_woken_early; /* on its CPU, where a wakeup can overtake the switch that it ends */
};

__u64 shortest_sure_wait; /* user space raises it if waits come too fast */

static __always_inline __u64 excess(__u64 value, __u64 base)
{
    return (__s64)(value - base) > 0 ? value - base : 0;
}

static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
    return value < limit ? value : limit;
}

static __always_inline void begin_stretch(struct meter *meter)
{
    meter->stretch = shortest_sure_wait;
    __u32 mark = (__u64)bpf_get_prandom_u32() * meter->stretch >> 32;
    meter->to_mark += (__s64)meter->past_mark + mark;
    meter->past_mark = meter->stretch - mark;
}

/* The wait's weight, or 0 if it is not kept. It is not static, so that it is verified once. */
__noinline __u64 weigh(struct meter *meter, __u64 length)
{
    if (!meter || length >= shortest_sure_wait)
        return length;
    meter->to_mark -= (__s64)length;
    __u64 weight = 0;
    for (int marks = 0; marks < 2 && meter->to_mark < 0; marks++) {
        weight += meter->stretch;
        begin_stretch(meter);
    }
    return weight;
}

static __always_inline void begin_phase(struct account *account, const struct schedstat *totals,
                                        __u64 now, enum phase phase)
{
    account->since = now;
    account->totals = *totals;
    if (phase != PHASE_RUNNING)
        account->wait = (struct record_times){.since = now, .woken = now};
    /* A waker on another CPU reads the phase first. */
    barrier();
    account->phase = phase;
}

static __always_inline void account_begin(struct account *account, const struct schedstat *totals,
                                          enum phase phase)
{
    begin_phase(account, totals, bpf_ktime_get_ns(), phase);
    begin_stretch(&account->blocked);
    begin_stretch(&account->ready);
}

/* Whether we saw the thread take the CPU that it is on. */
static __always_inline bool account_saw_arrival(const struct account *account, __u64 switches)
{
    return account->phase == PHASE_RUNNING && account->totals.switches == switches;
}

/* Ends a stay on a CPU. Only between two switches is the scheduler's run time exact. */
static __always_inline void account_end_stay(struct account *account,
                                             const struct schedstat *totals, __u64 now,
                                             bool is_at_switch)
{
    __u64 length = excess(now, account->since);
    __u64 stolen = at_most(excess(totals->steal_clock, account->totals.steal_clock), length);
    account->unsent.ran += length - stolen;
    if (is_at_switch && !account->began_earlier)
        account->runtime_lead +=
            (__s64)(totals->runtime - account->totals.runtime - (length - stolen));
    if (stolen) {
        account->unsent.ready += stolen;
        account->unsent.stolen_weight += weigh(&account->ready, stolen);
    }
}

static __always_inline void account_leave(struct account *account, const struct schedstat *totals,
                                          __u64 now, enum phase phase)
{
    account_end_stay(account, totals, now, true);
    account->began_earlier = false;
    struct schedstat after = *totals;
    after.switches++;
    begin_phase(account, &after, now, phase);
}

/* Moves that much of a wait's length into the running time. A negative part goes the other way. */
static __always_inline __u64 settle_lead(struct account *account, __u64 length, __s64 part)
{
    part = part < (__s64)length ? part : (__s64)length;
    account->runtime_lead -= part;
    account->unsent.ran += part;
    return length - part;
}

static __always_inline void end_block(struct account *account, __u64 woken)
{
    struct record_times *wait = &account->wait;
    wait->woken = woken;
    wait->was_woken = true;
    wait->blocked = woken - wait->since;
    /* What the waits for a CPU have been too short to absorb. */
    if (account->runtime_lead > MAX_RUNTIME_LEAD)
        wait->blocked = settle_lead(account, wait->blocked, account->runtime_lead);
    wait->blocked_weight = weigh(&account->blocked, wait->blocked);
    account->unsent.blocked += wait->blocked;
    account->phase = PHASE_READY;
}

/* False unless this wakeup ends the wait that we saw begin. */
static __always_inline bool account_wake(struct account *account, const struct schedstat *totals)
{
    if (account->phase != PHASE_BLOCKED) {
        account->was_woken_early = true;
        return false;
    }
    barrier();
    if (totals->switches != account->totals.switches || totals->runtime != account->totals.runtime)
        return false;
    end_block(account, account->since + excess(bpf_ktime_get_ns(), account->since));
    return true;
}

/* Ends the time off the CPU, which `wait` then describes. With `is_late`, the thread has been back
 * for a while. Returns the time that it ran unseen. */
static __always_inline __u64 account_end_wait(struct account *account,
                                              const struct schedstat *totals, __u64 now,
                                              bool is_late)
{
    struct record_times *wait = &account->wait;
    bool was_running = account->phase == PHASE_RUNNING;
    __u64 departures = excess(totals->switches, account->totals.switches);
    if (was_running)
        *wait = (struct record_times){.since = account->since, .woken = account->since};
    wait->is_merged = was_running || departures;
    __u32 missed = is_late + excess(2 * departures, was_running);
    __u64 rest = excess(now, wait->woken);
    __u64 ran = 0;
    if (wait->is_merged || is_late)
        ran = at_most(excess(totals->runtime, account->totals.runtime), rest);
    __u64 ready = rest - ran;
    if (wait->is_merged || account->phase == PHASE_BLOCKED) {
        missed += account->phase == PHASE_BLOCKED && !account->was_woken_early;
        __u64 blocked = excess(ready, excess(totals->run_delay, account->totals.run_delay));
        __u64 earlier_weight = wait->blocked_weight;
        wait->since = wait->woken;
        end_block(account, wait->since + blocked);
        wait->blocked_weight += earlier_weight;
        ready -= blocked;
    }
    wait->ready = settle_lead(account, ready, account->runtime_lead);
    wait->ready_weight = weigh(&account->ready, wait->ready);
    wait->is_reconstructed = missed != 0;
    account->unsent.ready += wait->ready;
    account->unsent.missed_events += missed;
    return ran;
}

/* Follows account_end_wait, with its result. */
static __always_inline void account_arrive(struct account *account, const struct schedstat *totals,
                                           __u64 now, __u64 ran)
{
    account->unsent.ran += ran;
    account->began_earlier = account->was_woken_early = false;
    begin_phase(account, totals, now, PHASE_RUNNING);
}

/* Ends whatever the thread is doing, for good. */
static __always_inline void account_close(struct account *account, const struct schedstat *totals,
                                          __u64 now, bool is_on_cpu)
{
    if (account_saw_arrival(account, totals->switches)) {
        account_end_stay(account, totals, now, false);
        account->wait = (struct record_times){.since = now};
    } else {
        account->was_woken_early |= !is_on_cpu; /* no wakeup is due yet */
        __u64 ran = account_end_wait(account, totals, now, is_on_cpu);
        account->unsent.ran += ran;
    }
}

#include "capture/suspend/pinned_sampling.h"

#include "capture/suspend/thread_sampling.h"
#include "os/os.h"

/* A boost of two levels wears off within two time slices. */
#define BOOST_LIFE (400 * MILLISECOND)

static bool has_run_throughout(const struct suspend_sampler *sampler,
                               const struct candidate *candidate)
{
    return candidate->ran >= sampler->tick_gap / 4 * 3;
}

static bool read_cycles(struct candidate *candidate)
{
    uint64_t before = candidate->cycles;
    candidate->cycles = native_thread_cycles(candidate->thread->handle);
    return candidate->cycles != before;
}

/* Where Windows gives no state, a running thread's cycle count moves between two readings. */
static bool is_on_cpu(const struct suspend_sampler *sampler, struct candidate *candidate)
{
    struct sampled_thread *thread = candidate->thread;
    if (candidate->state != NATIVE_UNSURE)
        candidate->state = native_thread_state(&sampler->native, thread->handle, &(unsigned){0});
    bool is_unsure = candidate->state == NATIVE_UNSURE;
    if (is_unsure ? !has_run_throughout(sampler, candidate) : candidate->state == NATIVE_WAITING)
        thread->undisplaced = 0;
    if (!is_unsure)
        return candidate->state == NATIVE_RUNNING;
    return read_cycles(candidate) ? read_cycles(candidate) : false;
}

static void poll_candidate(struct suspend_sampler *sampler, struct candidate *candidate,
                           bool was_running)
{
    struct sampled_thread *thread = candidate->thread;
    uint64_t now = os_monotonic_time();
    candidate->is_done = true;
    cpu_attribution_update(&thread->cpu_time, &sampler->clock, thread->handle, now);
    thread_sampling_poll(thread, sampler, was_running, now);
}

/* False if none is running. One that has been is checked after the next move. */
static bool find_running(struct suspend_sampler *sampler)
{
    bool is_any = false;
    array_each (candidate, &sampler->candidates) {
        if (!candidate->is_done && !candidate->is_running)
            candidate->is_running = is_on_cpu(sampler, candidate);
        is_any |= candidate->is_running && !candidate->is_done;
    }
    return is_any;
}

/* Prefers a CPU where a running thread was found before, and then the one where the sampler
 * began. */
static DWORD_PTR choose_cpu(const struct suspend_sampler *sampler, DWORD_PTR choices,
                            DWORD_PTR first)
{
    array_each (candidate, &sampler->candidates) {
        if (candidate->is_running && !candidate->is_done && candidate->thread->cpu & choices)
            return candidate->thread->cpu;
    }
    return choices & first ?: choices & -choices;
}

static bool poll_displaced(struct suspend_sampler *sampler, DWORD_PTR cpu, bool of_expected)
{
    bool is_found = false;
    array_each (candidate, &sampler->candidates) {
        if (candidate->is_done || !candidate->is_running ||
            (candidate->thread->cpu == cpu) != of_expected)
            continue;
        candidate->is_running = is_on_cpu(sampler, candidate);
        if (candidate->is_running || candidate->state == NATIVE_WAITING)
            continue;
        candidate->thread->cpu = cpu;
        candidate->thread->undisplaced = BOOST_LIFE;
        poll_candidate(sampler, candidate, true);
        is_found = true;
    }
    return is_found;
}

/* The thread that the sampler displaced by waking up is seen to run only once that has moved on. */
static void visit_cpus(struct suspend_sampler *sampler, DWORD_PTR left)
{
    struct pinning *pinning = &sampler->pinning;
    DWORD_PTR first = pinning_current_cpu();
    if (!find_running(sampler))
        pinning_move(pinning, choose_cpu(sampler, left & ~first, first));
    for (DWORD_PTR choices; (choices = left & ~pinning_current_cpu()) && find_running(sampler);) {
        DWORD_PTR cpu = choose_cpu(sampler, choices, first);
        left &= ~cpu;
        if (pinning_move(pinning, cpu) && !poll_displaced(sampler, cpu, true))
            poll_displaced(sampler, cpu, false);
    }
    pinning_release(pinning);
}

/* These threads could not be preempted: they are on CPUs that we cannot use, or have moved to an
 * idle one, or their priority won them another. That may be a boost, which each plain suspension
 * would renew. So a thread that keeps escaping without a wait is skipped for as long as a boost
 * lasts, and at once if it did not escape before. */
static void poll_escaped(struct suspend_sampler *sampler)
{
    array_each (candidate, &sampler->candidates) {
        candidate->is_running = !candidate->is_done && is_on_cpu(sampler, candidate);
        if (!candidate->is_running)
            continue;
        uint64_t time = candidate->thread->undisplaced += candidate->ran;
        if (time < BOOST_LIFE || time > 2 * BOOST_LIFE ||
            pinning_sees_idle_cpu(&sampler->pinning, candidate->thread->cpus))
            poll_candidate(sampler, candidate, true);
    }
}

static int compare_runs(const void *left, const void *right)
{
    const struct candidate *first = left;
    const struct candidate *second = right;
    return (first->ran < second->ran) - (first->ran > second->ran);
}

/* The sampler never sees a thread run that yields to it wherever it goes: the one of the lowest
 * priority, or any on a single CPU. That is likely the ready one that has run the most. */
static void poll_hidden(struct suspend_sampler *sampler, uint64_t min_run)
{
    array_sort(&sampler->candidates, compare_runs);
    array_each (candidate, &sampler->candidates) {
        if (candidate->is_done || candidate->ran < min_run || is_on_cpu(sampler, candidate) ||
            candidate->state == NATIVE_WAITING ||
            native_is_blocked(&sampler->native, candidate->thread->handle))
            continue;
        if (!sampler->pinning.affinity)
            pinning_move(&sampler->pinning, pinning_current_cpu());
        poll_candidate(sampler, candidate, false);
        if (sampled_thread_is_pending(candidate->thread))
            break;
    }
    pinning_release(&sampler->pinning);
}

/* Only by yielding for a moment can we see which of several threads is at the front of the
 * queue. */
static void visit_single_cpu(struct suspend_sampler *sampler)
{
    bool is_obvious = false;
    array_each (candidate, &sampler->candidates) {
        is_obvious |= candidate->ran >= sampler->tick_gap / 16 * 15;
        read_cycles(candidate);
    }
    if (!is_obvious)
        ticker_yield(sampler->ticker);
    array_each (candidate, &sampler->candidates) {
        uint64_t before = candidate->cycles;
        read_cycles(candidate);
        if (!is_obvious)
            candidate->ran =
                (uint64_t)((double)(candidate->cycles - before) * sampler->clock.cycle);
    }
    poll_hidden(sampler, is_obvious ? sampler->tick_gap / 2 : 1);
}

void pinned_sampling_run(struct suspend_sampler *sampler)
{
    if (!sampler->candidates.count)
        return;
    DWORD_PTR cpus = sampler->pinning.allowed & ~sampler->pinning.avoided;
    if (cpus & ~pinning_current_cpu()) {
        visit_cpus(sampler, cpus);
        poll_escaped(sampler);
        poll_hidden(sampler, sampler->tick_gap / 4);
    } else {
        visit_single_cpu(sampler);
        poll_escaped(sampler);
    }
    sampler->candidates.count = 0;
}

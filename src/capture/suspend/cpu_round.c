#include "capture/suspend/cpu_round.h"

#include "os/os.h"

/* A boost of two levels wears off within two time slices. */
#define BOOST_LIFE (400 * MILLISECOND)

static bool has_run_throughout(const struct watch *watch, const struct candidate *candidate)
{
    return candidate->ran >= watch->tick_gap / 4 * 3;
}

static bool read_cycles(struct candidate *candidate)
{
    uint64_t before = candidate->cycles;
    candidate->cycles = native_thread_cycles(candidate->thread->handle);
    return candidate->cycles != before;
}

/* Where Windows tells no state, its count of cycles moves between two readings. */
static bool is_on_cpu(const struct watch *watch, struct candidate *candidate)
{
    struct watched_thread *thread = candidate->thread;
    if (candidate->state != NATIVE_UNSURE)
        candidate->state = native_thread_state(&watch->native, thread->handle, &(unsigned){0});
    bool is_unsure = candidate->state == NATIVE_UNSURE;
    if (is_unsure ? !has_run_throughout(watch, candidate) : candidate->state == NATIVE_WAITING)
        thread->undisplaced = 0;
    if (!is_unsure)
        return candidate->state == NATIVE_RUNNING;
    return read_cycles(candidate) ? read_cycles(candidate) : false;
}

static void look(struct watch *watch, struct candidate *candidate, bool was_running)
{
    struct watched_thread *thread = candidate->thread;
    uint64_t now = os_monotonic_time();
    candidate->is_done = true;
    account_update(&thread->account, &watch->clock, thread->handle, now);
    watched_thread_look(thread, watch, was_running, now);
}

/* False if none is running. One that has been is checked after the next move. */
static bool find_running(struct watch *watch)
{
    bool is_any = false;
    array_each (candidate, &watch->candidates) {
        if (!candidate->is_done && !candidate->is_running)
            candidate->is_running = is_on_cpu(watch, candidate);
        is_any |= candidate->is_running && !candidate->is_done;
    }
    return is_any;
}

/* First one where a running thread was found before, and then the one where the round began. */
static DWORD_PTR choose_cpu(const struct watch *watch, DWORD_PTR choices, DWORD_PTR first)
{
    array_each (candidate, &watch->candidates) {
        if (candidate->is_running && !candidate->is_done && candidate->thread->cpu & choices)
            return candidate->thread->cpu;
    }
    return choices & first ?: choices & -choices;
}

static bool look_at_displaced(struct watch *watch, DWORD_PTR cpu, bool of_expected)
{
    bool is_found = false;
    array_each (candidate, &watch->candidates) {
        if (candidate->is_done || !candidate->is_running ||
            (candidate->thread->cpu == cpu) != of_expected)
            continue;
        candidate->is_running = is_on_cpu(watch, candidate);
        if (candidate->is_running || candidate->state == NATIVE_WAITING)
            continue;
        candidate->thread->cpu = cpu;
        candidate->thread->undisplaced = BOOST_LIFE;
        look(watch, candidate, true);
        is_found = true;
    }
    return is_found;
}

/* The thread that the sampler displaced by waking up is seen to run only once that has moved on. */
static void visit_cpus(struct watch *watch, DWORD_PTR left)
{
    struct pinning *pinning = &watch->pinning;
    DWORD_PTR first = pinning_current_cpu();
    if (!find_running(watch))
        pinning_move(pinning, choose_cpu(watch, left & ~first, first));
    for (DWORD_PTR choices; (choices = left & ~pinning_current_cpu()) && find_running(watch);) {
        DWORD_PTR cpu = choose_cpu(watch, choices, first);
        left &= ~cpu;
        if (pinning_move(pinning, cpu) && !look_at_displaced(watch, cpu, true))
            look_at_displaced(watch, cpu, false);
    }
    pinning_release(pinning);
}

/* These are on CPUs that we cannot use, or have moved to an idle one, or have a priority that won
 * them another. That may be a boost, which each plain suspension would renew. So one that keeps
 * escaping without a wait is left alone for as long as a boost lasts, and at once if it did not
 * escape before. */
static void look_at_escaped(struct watch *watch)
{
    array_each (candidate, &watch->candidates) {
        candidate->is_running = !candidate->is_done && is_on_cpu(watch, candidate);
        if (!candidate->is_running)
            continue;
        uint64_t time = candidate->thread->undisplaced += candidate->ran;
        if (time < BOOST_LIFE || time > 2 * BOOST_LIFE ||
            pinning_sees_idle_cpu(&watch->pinning, candidate->thread->cpus))
            look(watch, candidate, true);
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
static void look_at_hidden(struct watch *watch, uint64_t min_run)
{
    array_sort(&watch->candidates, compare_runs);
    array_each (candidate, &watch->candidates) {
        if (candidate->is_done || candidate->ran < min_run || is_on_cpu(watch, candidate) ||
            candidate->state == NATIVE_WAITING ||
            native_is_blocked(&watch->native, candidate->thread->handle))
            continue;
        if (!watch->pinning.affinity)
            pinning_move(&watch->pinning, pinning_current_cpu());
        look(watch, candidate, false);
        if (watched_thread_is_awaited(candidate->thread))
            break;
    }
    pinning_release(&watch->pinning);
}

/* Only a moment's absence can show which of several threads is at the front of the queue. */
static void visit_single_cpu(struct watch *watch)
{
    bool is_clear = false;
    array_each (candidate, &watch->candidates) {
        is_clear |= candidate->ran >= watch->tick_gap / 16 * 15;
        read_cycles(candidate);
    }
    if (!is_clear)
        ticker_yield(watch->ticker);
    array_each (candidate, &watch->candidates) {
        uint64_t before = candidate->cycles;
        read_cycles(candidate);
        if (!is_clear)
            candidate->ran = (uint64_t)((double)(candidate->cycles - before) * watch->clock.cycle);
    }
    look_at_hidden(watch, is_clear ? watch->tick_gap / 2 : 1);
}

void cpu_round_run(struct watch *watch)
{
    if (!watch->candidates.count)
        return;
    DWORD_PTR cpus = watch->pinning.allowed & ~watch->pinning.avoided;
    if (cpus & ~pinning_current_cpu()) {
        visit_cpus(watch, cpus);
        look_at_escaped(watch);
        look_at_hidden(watch, watch->tick_gap / 4);
    } else {
        visit_single_cpu(watch);
        look_at_escaped(watch);
    }
    watch->candidates.count = 0;
}

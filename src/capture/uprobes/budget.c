#include "capture/uprobes/budget.h"

#include "base/map.h"
#include "os/os.h"

/* The longest burst of traps, with what the bucket gains meanwhile. */
#define MAX_BURST_COST (80 * MILLISECOND)
/* A perf event's breakpoint stays for about this long after its eviction. */
#define SLOW_REMOVAL_TIME (40 * MILLISECOND)
/* After an eviction, and whatever windows have cost, the other functions have this much. */
#define MIN_CREDIT ((int64_t)(2 * MILLISECOND))
#define MAX_WINDOW (100 * MILLISECOND)
#define MIN_SLEEP (500 * MICROSECOND)
#define MAX_SLEEP (10 * MILLISECOND)

enum {
    WINDOW_PERCENT = 60, /* of the budget */
    /* Traps that fill nearly all the time hide how little is left for the target's own code. */
    MAX_ASSUMED_SLOWDOWN = 16,
};

void budget_init(struct budget *budget, unsigned percent, bool is_removal_slow, uint64_t now)
{
    uint64_t allowance = MAX_BURST_COST - (is_removal_slow ? SLOW_REMOVAL_TIME : 0);
    /* It must also hold a window's cost, however high the budget. */
    int64_t capacity = (int64_t)(allowance * (100 - MIN(percent, 50)) / 100);
    *budget = (struct budget){percent, capacity, capacity, .checked = now};
}

static void decay_costs(struct budget *budget, bool resets)
{
    for (size_t function = 0; function < CALL_COUNTER_MAX_FUNCTIONS; function++)
        budget->costs[function] = resets ? 0 : budget->costs[function] / 2;
    budget->cpu_time = resets ? 0 : budget->cpu_time / 2;
    budget->elapsed = resets ? 0 : budget->elapsed / 2;
}

/* Evicts at least one function. The rest take at most half of the budget, once the target runs at
 * full speed. */
static void evict_costliest(struct budget *budget)
{
    uint64_t total = 0;
    for (size_t function = 0; function < CALL_COUNTER_MAX_FUNCTIONS; function++)
        total += budget->costs[function];
    uint64_t own_time = MAX(budget->cpu_time - MIN(budget->cpu_time, total),
                            budget->cpu_time / MAX_ASSUMED_SLOWDOWN);
    uint64_t affordable = own_time / 100 * budget->percent / 2;
    do {
        size_t worst = 0;
        for (size_t function = 1; function < CALL_COUNTER_MAX_FUNCTIONS; function++)
            worst = budget->costs[function] > budget->costs[worst] ? function : worst;
        budget->is_evicted[worst] |= budget->costs[worst] > 0;
        total -= budget->costs[worst];
        budget->costs[worst] = 0;
    } while (total > affordable);
}

void budget_charge_windows(struct budget *budget, uint64_t cost, uint64_t now)
{
    uint64_t rest = cost * 100 * 100 / WINDOW_PERCENT / budget->percent;
    budget->next_window = MAX(budget->next_window, now) + rest;
}

bool budget_begin_window(struct budget *budget, uint64_t cost, uint64_t now)
{
    if (budget->has_window || now < budget->next_window || budget->credit < (int64_t)cost)
        return false;
    budget->has_window = true;
    budget->window_credit = (int64_t)cost;
    budget->window_end = now + MAX_WINDOW;
    return true;
}

static bool check_window(struct budget *budget, const struct budget_reading *reading, int64_t loss)
{
    uint64_t now = reading->now;
    if (loss)
        budget_charge_windows(budget, (uint64_t)loss, now);
    budget->credit = MAX(budget->credit - loss, MIN(budget->credit, MIN_CREDIT));
    budget->window_credit -= loss;
    if (!budget->has_window || (budget->window_credit > 0 && now < budget->window_end))
        return false;
    budget->has_window = false;
    /* The jitter keeps windows from aligning with periodic work. */
    budget->next_window =
        MAX(budget->next_window, now + MAX_WINDOW / 2) + map_mix(now) % MAX_WINDOW;
    return true;
}

static bool check_exact(struct budget *budget, const struct budget_reading *reading, int64_t loss)
{
    budget->credit -= budget->percent < BUDGET_UNLIMITED ? loss : 0;
    for (size_t function = 0; function < CALL_COUNTER_MAX_FUNCTIONS; function++) {
        budget->costs[function] =
            budget->is_evicted[function] ? 0 : budget->costs[function] + reading->costs[function];
    }
    bool has_evicted = budget->credit < 0;
    if (has_evicted) {
        evict_costliest(budget);
        budget->credit = MIN_CREDIT;
    }
    if (has_evicted || budget->credit == budget->capacity || budget->elapsed > SECOND)
        decay_costs(budget, has_evicted || budget->credit == budget->capacity);
    return has_evicted;
}

struct budget_decision budget_check(struct budget *budget, const struct budget_reading *reading)
{
    uint64_t elapsed = reading->now - budget->checked;
    double cpus = MAX(reading->busy_cpus, 1.0);
    budget->checked = reading->now;
    budget->elapsed += elapsed;
    budget->cpu_time += (uint64_t)((double)elapsed * cpus);
    budget->credit += (int64_t)(elapsed * budget->percent / 100);

    uint64_t total = 0;
    uint64_t windowed = 0;
    for (size_t function = 0; function < CALL_COUNTER_MAX_FUNCTIONS; function++) {
        total += reading->costs[function];
        windowed += budget->is_evicted[function] ? reading->costs[function] : 0;
    }
    double loss = MAX((double)reading->worst_cpu_cost, (double)total / cpus);
    int64_t window_loss = total ? (int64_t)(loss * (double)windowed / (double)total) : 0;
    int64_t exact_loss = (int64_t)loss - window_loss;
    budget->credit = MIN(budget->credit, budget->capacity + exact_loss);
    struct budget_decision decision = {.ends_window = check_window(budget, reading, window_loss)};
    decision.has_evicted = check_exact(budget, reading, exact_loss);
    budget->credit = MIN(budget->credit, budget->capacity);
    /* No CPU loses time faster than it passes. */
    int64_t left = budget->has_window ? MIN(budget->window_credit, budget->credit) : budget->credit;
    decision.sleep = MIN(MAX((uint64_t)left, MIN_SLEEP), MAX_SLEEP);
    return decision;
}

/* The budget of probes, against a simulated service. */
#include "capture/uprobes/budget.h"
#include "os/os.h"
#include "unit.h"

#define STEP (100 * MICROSECOND)
#define REMOVAL_TIME (2 * MILLISECOND)

enum {
    PERCENT = 5,
    COLD = 0,
    HOT = 1,
    STEPS_IN_A_QUARTER = 2500,
    STEPS = 100000,
};

struct simulation {
    struct budget budget;
    struct budget_reading reading;
    uint64_t next_check;
    uint64_t hot_until; /* its breakpoint is in */
    unsigned window_count;
};

static void simulation_init(struct simulation *self)
{
    *self =
        (struct simulation){.reading = {.now = SECOND, .busy_cpus = 1}, .hot_until = UINT64_MAX};
    budget_init(&self->budget, PERCENT, false, self->reading.now);
}

/* While its breakpoint is in, the hot function takes all of one CPU. Returns what the step lost. */
static uint64_t step(struct simulation *self, bool is_hot_called)
{
    struct budget_reading *reading = &self->reading;
    reading->now += STEP;
    size_t function = is_hot_called && reading->now <= self->hot_until ? HOT : COLD;
    uint64_t loss = function == HOT ? STEP : STEP / 200;
    reading->costs[function] += loss;
    reading->worst_cpu_cost += loss;
    if (reading->now < self->next_check)
        return loss;
    struct budget_decision decision = budget_check(&self->budget, reading);
    self->next_check = reading->now + decision.sleep;
    reading->costs[HOT] = reading->costs[COLD] = reading->worst_cpu_cost = 0;
    if (decision.has_evicted || decision.ends_window)
        self->hot_until = reading->now + REMOVAL_TIME;
    else if (self->budget.is_evicted[HOT] &&
             budget_begin_window(&self->budget, 20 * MILLISECOND, reading->now)) {
        self->hot_until = UINT64_MAX;
        self->window_count++;
    }
    return loss;
}

static void check_hot_service(double busy_cpus)
{
    struct simulation simulation;
    simulation_init(&simulation);
    simulation.reading.busy_cpus = busy_cpus;
    AUTO_FREE uint64_t *lost = heap_allocate(STEPS + 1, sizeof(*lost));
    for (size_t index = 1; index <= STEPS; index++) {
        lost[index] = lost[index - 1] + step(&simulation, true);
        size_t earlier = index - MIN(index, STEPS_IN_A_QUARTER);
        assert_in_range(lost[index] - lost[earlier], 0, 90 * MILLISECOND);
    }
    assert_in_range(lost[STEPS], 0, STEPS * STEP * PERCENT / 100);
    assert_in_range(simulation.window_count, 10, 20);
    assert_true(simulation.budget.is_evicted[HOT]);
    assert_false(simulation.budget.is_evicted[COLD]);
}

UNIT_TEST(a_hot_function_costs_the_allowance_and_then_less_than_the_budget)
{
    check_hot_service(1);
}

UNIT_TEST(other_busy_cpus_do_not_hide_a_thread_that_is_stuck_in_traps)
{
    check_hot_service(64);
}

UNIT_TEST(bursts_within_the_allowance_stay_exact)
{
    struct simulation simulation;
    simulation_init(&simulation);
    for (uint64_t time = 0; time < 10 * SECOND; time += STEP)
        step(&simulation, time % (2 * SECOND) < 75 * MILLISECOND);
    assert_false(simulation.budget.is_evicted[HOT]);
}

UNIT_TEST(a_slow_removal_counts_against_the_allowance)
{
    struct simulation simulation;
    simulation_init(&simulation);
    budget_init(&simulation.budget, PERCENT, true, simulation.reading.now);
    uint64_t lost = 0;
    while (!simulation.budget.is_evicted[HOT])
        lost += step(&simulation, true);
    assert_in_range(lost, 35 * MILLISECOND, 45 * MILLISECOND);
}

UNIT_TEST(without_a_limit_nothing_is_evicted)
{
    struct budget budget;
    budget_init(&budget, BUDGET_UNLIMITED, false, 0);
    struct budget_reading reading = {SECOND, {[HOT] = 4 * SECOND}, SECOND, .busy_cpus = 4};
    assert_false(budget_check(&budget, &reading).has_evicted);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hot_function_costs_the_allowance_and_then_less_than_the_budget),
        cmocka_unit_test(other_busy_cpus_do_not_hide_a_thread_that_is_stuck_in_traps),
        cmocka_unit_test(bursts_within_the_allowance_stay_exact),
        cmocka_unit_test(a_slow_removal_counts_against_the_allowance),
        cmocka_unit_test(without_a_limit_nothing_is_evicted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

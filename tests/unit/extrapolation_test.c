/* Estimates of calls, from windows with a known truth. */
#include "collect/calls/linux/extrapolation.h"
#include "os/os.h"
#include "unit.h"

#define WINDOW (20 * MILLISECOND)

enum {
    PID = 7,
    WINDOWS = 10,
};

/* A second of the thread's own code follows windows in which no sample is recognised as a trap. */
static struct counted_function estimate(uint64_t calls_in_window, uint64_t calibrated_cost)
{
    struct probe_set probe_set = {0};
    array_push(&probe_set.functions, (struct counted_function){.until = 1});
    struct extrapolation extrapolation = EXTRAPOLATION_START(&probe_set, MILLISECOND);
    struct call_window window = {0};
    array_push(&window.functions, 0);
    array_push(&window.pids, PID);
    for (int round = 0; round < WINDOWS; round++) {
        extrapolation_add_sample(&extrapolation, PID, PID, (struct sampled_time){WINDOW, WINDOW},
                                 true);
        struct call_growth growth = {calls_in_window, calls_in_window,
                                     calls_in_window * calibrated_cost};
        extrapolation_add_calls(&extrapolation, PID, PID, 0, growth);
        extrapolation_end_window(&extrapolation, &window);
    }
    extrapolation_add_sample(&extrapolation, PID, PID, (struct sampled_time){SECOND, SECOND},
                             false);
    extrapolation_run_round(&extrapolation, true);
    struct counted_function function = probe_set.functions.items[0];
    array_deinit(&window.functions);
    array_deinit(&window.pids);
    extrapolation_deinit(&extrapolation);
    probe_set_deinit(&probe_set);
    return function;
}

UNIT_TEST(the_rate_is_that_of_the_time_outside_of_traps)
{
    struct counted_function function = estimate(2000, 2 * MICROSECOND);
    assert_int_equal(function.flags, CALL_ESTIMATED);
    assert_in_range((uint64_t)function.windows.calls, 124999, 125001);
}

UNIT_TEST(traps_that_cost_more_than_calibrated_are_not_taken_for_own_time)
{
    /* They take 2 us each, and so fill the window. */
    for (uint64_t cost = 1100; cost <= 2 * MICROSECOND; cost += 100)
        assert_int_equal(estimate(10000, cost).flags, CALL_ESTIMATED | CALL_UNDERESTIMATED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rate_is_that_of_the_time_outside_of_traps),
        cmocka_unit_test(traps_that_cost_more_than_calibrated_are_not_taken_for_own_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

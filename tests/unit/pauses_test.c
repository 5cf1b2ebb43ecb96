#include "collect/pauses.h"
#include "collect/steal_throttle/gate.h"
#include "unit.h"

UNIT_TEST(pauses_are_cut_out_of_a_stretch)
{
    CLEANUP(pauses_deinit) struct pauses pauses = {0};
    assert_int_equal(pauses_scale(&pauses, 7, 0, 0), 7);
    pauses_begin(&pauses, 100);
    assert_int_equal(pauses_end(&pauses, 150), 50);
    pauses_begin(&pauses, 200);

    assert_false(pauses_cover(&pauses, 99));
    assert_true(pauses_cover(&pauses, 100));
    assert_false(pauses_cover(&pauses, 150));
    assert_true(pauses_cover(&pauses, 9000));
    assert_int_equal(pauses_before(&pauses, 120), 20);
    assert_int_equal(pauses_before(&pauses, 230), 80);

    assert_int_equal(pauses_scale(&pauses, 200, 50, 200), 100);
    assert_int_equal(pauses_scale(&pauses, 1000, 140, 20), 500);
    assert_int_equal(pauses_scale(&pauses, 1000, 110, 20), 0);
    assert_int_equal(pauses_scale(&pauses, 1000, 300, UINT64_MAX), 0);
}

static struct steal_throttle reading(uint64_t unit)
{
    return (struct steal_throttle){.stolen = unit, .wanted = 10 * unit, .throttled = 2 * unit};
}

UNIT_TEST(what_is_taken_during_a_pause_does_not_count)
{
    struct steal_throttle_gate gate = {0};
    assert_int_equal(steal_throttle_gate_pass(&gate, reading(5), false).stolen, 5);
    assert_int_equal(steal_throttle_gate_pass(&gate, reading(50), true).stolen, 5);
    assert_int_equal(steal_throttle_gate_pass(&gate, reading(100), true).stolen, 5);
    struct steal_throttle last = steal_throttle_gate_pass(&gate, reading(102), false);
    assert_int_equal(last.stolen, 7);
    assert_int_equal(last.wanted, 70);
    assert_int_equal(last.throttled, 14);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pauses_are_cut_out_of_a_stretch),
        cmocka_unit_test(what_is_taken_during_a_pause_does_not_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

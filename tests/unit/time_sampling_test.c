/* The stratified sampling under the estimators of off-CPU time. */
#include "base/time_sampling.h"

#include <stdlib.h>

#include "unit.h"

enum {
    SLOT = 1000,
    ROUNDS = 200000,
};

static uint32_t draw_seeded(void *seed, uint32_t slot)
{
    return (uint32_t)(unit_random(seed) % slot);
}

static uint32_t draw_constant(void *point, uint32_t slot)
{
    return *(uint32_t *)point % slot;
}

UNIT_TEST(a_long_wait_weighs_its_length_and_moves_no_point)
{
    struct wait_sampler sampler = {0};
    uint32_t point = 10;
    assert_int_equal(wait_sampler_weigh(&sampler, SLOT, SLOT, draw_constant, &point), SLOT);
    assert_int_equal(wait_sampler_weigh(&sampler, 10, SLOT, draw_constant, &point), 0);
    assert_int_equal(wait_sampler_weigh(&sampler, 1ULL << 40, SLOT, draw_constant, &point),
                     1ULL << 40);
    assert_int_equal(wait_sampler_weigh(&sampler, 1, SLOT, draw_constant, &point), SLOT);
}

UNIT_TEST(over_all_points_a_wait_weighs_exactly_its_length)
{
    static const uint64_t lengths[] = {0, 1, 700, 999, 2, 450, 300};
    uint64_t weights[COUNT_OF(lengths)] = {0};
    for (uint32_t point = 0; point < SLOT; point++) {
        struct wait_sampler sampler = {0};
        for (size_t index = 0; index < COUNT_OF(lengths); index++)
            weights[index] +=
                wait_sampler_weigh(&sampler, lengths[index], SLOT, draw_constant, &point);
    }
    for (size_t index = 0; index < COUNT_OF(lengths); index++)
        assert_int_equal(weights[index], lengths[index] * SLOT);
}

UNIT_TEST(the_total_is_never_off_by_a_slot)
{
    struct wait_sampler sampler = {0};
    uint64_t seed = 1;
    int64_t error = 0;
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t length = unit_random(&seed) % SLOT;
        error += (int64_t)(wait_sampler_weigh(&sampler, length, SLOT, draw_seeded, &seed) - length);
        assert_true(llabs(error) < SLOT);
    }
}

/* Each round fills one slot, so a fixed point would always hit the same wait. The bound is six
 * standard deviations. */
UNIT_TEST(waits_with_the_period_of_the_slots_get_their_shares)
{
    struct wait_sampler sampler = {0};
    uint64_t seed = 2;
    uint64_t rare = 0;
    for (int round = 0; round < ROUNDS; round++) {
        rare += wait_sampler_weigh(&sampler, SLOT / 10, SLOT, draw_seeded, &seed);
        wait_sampler_weigh(&sampler, SLOT - SLOT / 10, SLOT, draw_seeded, &seed);
    }
    assert_in_range(rare / SLOT, ROUNDS / 10 - 800, ROUNDS / 10 + 800);
}

UNIT_TEST(a_poll_is_due_anywhere_in_its_slot)
{
    unsigned tenths[10] = {0};
    struct time_slot slot = {0};
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t start = slot.end;
        slot = time_slot_draw(start, SLOT - 1, start);
        assert_int_equal(slot.end, start + SLOT - 1);
        assert_in_range(slot.due, start, slot.end);
        tenths[(slot.due - start) * COUNT_OF(tenths) / SLOT]++;
    }
    for (size_t index = 0; index < COUNT_OF(tenths); index++)
        assert_in_range(tenths[index], ROUNDS / 10 - 800, ROUNDS / 10 + 800);
    assert_int_equal(time_slot_draw(5, 0, 1).due, 5);
}

UNIT_TEST(a_span_begins_with_its_first_part_that_has_a_length)
{
    struct time_span span = {0};
    time_span_add(&span, 10, 0);
    time_span_add(&span, 20, 3);
    time_span_add(&span, 50, 4);
    assert_int_equal(span.since, 20);
    assert_int_equal(span.weight, 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_wait_weighs_its_length_and_moves_no_point),
        cmocka_unit_test(over_all_points_a_wait_weighs_exactly_its_length),
        cmocka_unit_test(the_total_is_never_off_by_a_slot),
        cmocka_unit_test(waits_with_the_period_of_the_slots_get_their_shares),
        cmocka_unit_test(a_poll_is_due_anywhere_in_its_slot),
        cmocka_unit_test(a_span_begins_with_its_first_part_that_has_a_length),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

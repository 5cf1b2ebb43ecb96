#include "symbol/range_index.h"

#include "unit.h"

enum {
    SPACE = 100
};

UNIT_TEST(the_greatest_value_wins)
{
    uint64_t seed = 1;
    for (int round = 0; round < 500; round++) {
        struct range_index index = {0};
        uint32_t expected[2 * SPACE] = {0};
        for (int count = round % 40; count; count--) {
            uint64_t start = unit_random(&seed) % SPACE, end = start + unit_random(&seed) % SPACE;
            uint32_t value = 1 + unit_random(&seed) % 50;
            assert_true(range_index_add(&index, start, end, value));
            for (uint64_t address = start; address < end; address++)
                expected[address] = MAX(expected[address], value);
        }
        range_index_finish(&index);
        for (uint64_t address = 0; address < COUNT_OF(expected); address++) {
            uint32_t value = 0;
            assert_int_equal(range_index_find(&index, address, &value), expected[address] != 0);
            assert_int_equal(value, expected[address]);
        }
        range_index_deinit(&index);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_greatest_value_wins)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

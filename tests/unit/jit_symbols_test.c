/* The JIT symbol table: ranges, tokens and generations. */
#include "symbol/jit_symbols.h"

#include "unit.h"

static struct frame_name look_up(struct jit_symbols *symbols, uint64_t offset)
{
    struct symbol_provider *provider = jit_symbols_provider(symbols);
    struct frame_name name;
    provider->lookup(provider, offset, &name);
    return name;
}

UNIT_TEST(code_that_is_generated_again_gets_the_same_range)
{
    struct jit_symbols *symbols = jit_symbols_create();
    uint64_t first = jit_symbols_add_range(symbols, "filter", 0x40);
    uint64_t longer = jit_symbols_add_range(symbols, "filter", 0x80);
    uint64_t other = jit_symbols_add_range(symbols, "route", 0x40);
    assert_int_equal(jit_symbols_add_range(symbols, "filter", 0x40), first);
    assert_string_equal(look_up(symbols, longer + 0x7f).locations->function, "filter");
    assert_int_equal(look_up(symbols, longer + 0x7f).start, longer);
    assert_string_equal(look_up(symbols, other).locations->function, "route");
    jit_symbols_destroy(symbols);
}

UNIT_TEST(a_frame_in_a_range_without_a_name_keeps_its_offset)
{
    struct jit_symbols *symbols = jit_symbols_create();
    uint64_t start = jit_symbols_add_range(symbols, "", 0x40);
    struct frame_name name = look_up(symbols, start + 8);
    assert_int_equal(name.count, 0);
    assert_int_equal(name.cause, UNNAMED_JIT);
    assert_int_equal(name.start, start + 8);
    jit_symbols_destroy(symbols);
}

UNIT_TEST(a_token_lasts_as_long_as_its_generation)
{
    struct jit_symbols *symbols = jit_symbols_create();
    const struct frame_name name = {&(struct location){"run", .file = ""}, .count = 1};
    uint64_t reserved = jit_symbols_reserve(symbols);
    uint64_t old = jit_symbols_add(symbols, &name);
    assert_true(jit_symbols_is_current(symbols, reserved));
    assert_int_equal(jit_symbols_add(symbols, &name), old);

    jit_symbols_begin_generation(symbols);
    jit_symbols_begin_generation(symbols);
    assert_false(jit_symbols_is_current(symbols, old));
    uint64_t current = jit_symbols_add(symbols, &name);
    assert_int_not_equal(current, old);
    assert_int_equal(look_up(symbols, reserved).count, 0);
    jit_symbols_fill(symbols, reserved, &name);
    assert_string_equal(look_up(symbols, reserved).locations->function, "run");

    jit_symbols_free_generations(symbols, 1);
    assert_false(jit_symbols_holds(symbols, old));
    assert_int_equal(look_up(symbols, old).count, 0);
    assert_int_equal(look_up(symbols, old).cause, UNNAMED_PENDING);
    assert_string_equal(look_up(symbols, current).locations->function, "run");
    jit_symbols_destroy(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_that_is_generated_again_gets_the_same_range),
        cmocka_unit_test(a_frame_in_a_range_without_a_name_keeps_its_offset),
        cmocka_unit_test(a_token_lasts_as_long_as_its_generation),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

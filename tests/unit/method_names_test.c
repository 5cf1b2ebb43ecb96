/* The names of BPF programs, and of the methods in an imported trace. */
#include "symbol/method_names.h"

#include "unit.h"

UNIT_TEST(code_that_is_generated_again_takes_no_more_room)
{
    struct symbol_provider *names = method_names_create();
    uint64_t first = method_names_add(names, "filter", 0x40);
    uint64_t longer = method_names_add(names, "filter", 0x80);
    uint64_t other = method_names_add(names, "route", 0x40);
    assert_int_equal(method_names_add(names, "filter", 0x40), first);
    struct frame_name name;
    names->lookup(names, longer + 0x7f, &name);
    assert_string_equal(name.locations->function, "filter");
    names->lookup(names, other, &name);
    assert_string_equal(name.locations->function, "route");
    names->destroy(names);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_that_is_generated_again_takes_no_more_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

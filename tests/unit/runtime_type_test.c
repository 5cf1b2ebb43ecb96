/* What generic code assumes of every runtime's descriptor, so that a new one is checked too. */
#include "runtime/runtime_type.h"

#include "analysis/symbol_advice.h"
#include "analysis/system_code.h"
#include "base/glob.h"
#include "unit.h"

UNIT_TEST(the_numbers_in_recordings_keep_their_meaning)
{
    assert_null(runtime_type_by_number(0));
    assert_string_equal(runtime_type_by_number(1)->title, "Java");
    assert_string_equal(runtime_type_by_number(2)->title, ".NET");
    assert_null(runtime_type_by_number(runtime_last_number() + 1));
    assert_null(runtime_type_by_number((1ULL << 32) + 1));
}

UNIT_TEST(every_number_has_a_type_that_exporters_can_show)
{
    for (uint32_t number = 1; number <= runtime_last_number(); number++) {
        assert_non_null(runtime_type_by_number(number));
        assert_non_null(runtime_type_by_number(number)->firefox_colour);
    }
}

UNIT_TEST(no_two_numbers_have_the_same_colour)
{
    for (uint32_t number = 2; number <= runtime_last_number(); number++) {
        for (uint32_t other = 1; other < number; other++)
            assert_string_not_equal(runtime_type_by_number(number)->firefox_colour,
                                    runtime_type_by_number(other)->firefox_colour);
    }
}

UNIT_TEST(every_type_has_its_required_fields_and_libraries_of_its_own)
{
    runtime_each (type) {
        assert_non_null(type->title);
        assert_non_null(type->attach);
        assert_int_equal(type->module.kind, MODULE_JIT);
        assert_true(type->module.runtime || !type->pdb_advice);
        for (const char *const *name = type->libraries; name && *name; name++)
            assert_ptr_equal(runtime_type_by_library(*name), type);
    }
}

UNIT_TEST(a_runtimes_own_code_is_system_code)
{
    runtime_each (type) {
        struct module module = type->module;
        assert_int_equal(system_code_includes(&module), module.runtime != 0);
        module.path = "com.example.shop";
        assert_false(system_code_includes(&module));
    }
}

UNIT_TEST(the_advice_on_a_runtimes_library_is_that_runtimes)
{
    struct module jvm = {.path = "C:\\jdk\\bin\\JVM.dll", .build_id.size = 20, .stamp.size = 4096};
    enum symbol_advice advice =
        symbol_advice_for(&jvm, &(struct frame_name){.cause = UNNAMED_NO_SYMBOL});
    assert_ptr_equal(symbol_advice_text(advice), runtime_type_by_library("jvm.dll")->pdb_advice);
    assert_null(symbol_advice_text(SYMBOL_ADVICE_COUNT - 1));
}

UNIT_TEST(a_pattern_in_a_list_ends_at_its_space)
{
    assert_true(glob_matches_any("VM?Thread G1*", "VM Thread", false));
    assert_true(glob_matches_any("VM* G1*", "g1 Conc#0", true));
    assert_false(glob_matches_any("VM Thread", "VM Thread", false));
    assert_false(glob_matches_any("G1* ", "", false));
    assert_false(glob_matches_any(NULL, "", false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_numbers_in_recordings_keep_their_meaning),
        cmocka_unit_test(every_number_has_a_type_that_exporters_can_show),
        cmocka_unit_test(no_two_numbers_have_the_same_colour),
        cmocka_unit_test(every_type_has_its_required_fields_and_libraries_of_its_own),
        cmocka_unit_test(a_runtimes_own_code_is_system_code),
        cmocka_unit_test(the_advice_on_a_runtimes_library_is_that_runtimes),
        cmocka_unit_test(a_pattern_in_a_list_ends_at_its_space),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The rules for half-built frames, in code of the shapes that HotSpot generates. */
#include "arch/hotspot_frames.h"
#include "unit.h"

#define SPAN(bytes) code_span_over(bytes, sizeof(bytes) - 1, 0, 8)

static void assert_rule(struct java_rule rule, int32_t height, uint8_t fp_depth)
{
    assert_int_equal(rule.stack_base, REGISTER_SP);
    assert_int_equal(rule.height, height);
    assert_int_equal(rule.fp_depth, fp_depth);
}

UNIT_TEST(a_prologue_is_read_even_after_the_method_is_made_not_entrant)
{
    struct code_span spans[] = {
        /* mov [rsp-0x14000], eax; push rbp; sub rsp, 48 */
        SPAN("\x89\x84\x24\x00\xc0\xfe\xff\x55\x48\x83\xec\x30"),
        /* A jump covers the first five bytes. */
        SPAN("\xe9\x00\x10\x00\x00\xfe\xff\x55\x48\x83\xec\x30"),
    };
    for (size_t index = 0; index < 2; index++) {
        struct code *code = &spans[index].code;
        assert_rule(java_rule_in_prologue(code, 0, 7), 8, 0);
        assert_rule(java_rule_in_prologue(code, 0, 8), 16, 1);
        assert_rule(java_rule_in_prologue(code, 0, 12), 64, 1);
    }
}

UNIT_TEST(an_epilogue_has_a_rule_once_the_frame_is_freed)
{
    /* add rsp, 48; pop rbp; cmp rsp, [r15+0x40]; ja; ret */
    struct code_span span = SPAN("\x48\x83\xc4\x30\x5d\x49\x3b\x67\x40\x77\x01\xc3");
    assert_false(java_rule_is_known(java_rule_in_epilogue(&span.code, 0)));
    assert_rule(java_rule_in_epilogue(&span.code, 4), 16, 1);
    assert_rule(java_rule_in_epilogue(&span.code, 5), 8, 0);
}

UNIT_TEST(the_return_address_is_on_top_before_the_jump_to_an_exception_handler)
{
    struct code_span span = SPAN("\x5a\xff\xe3"); /* pop rdx; jmp rbx */
    struct java_rule rule = java_rule_after_leave(&span.code, 0);
    assert_rule(rule, 8, 0);
    assert_true(rule.is_ip_on_top);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prologue_is_read_even_after_the_method_is_made_not_entrant),
        cmocka_unit_test(an_epilogue_has_a_rule_once_the_frame_is_freed),
        cmocka_unit_test(the_return_address_is_on_top_before_the_jump_to_an_exception_handler),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

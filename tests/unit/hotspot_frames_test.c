/* The rules for half-built frames, and the flow of control, in code of the shapes that HotSpot
 * generates. */
#include "arch/hotspot_flow.h"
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
    assert_false(java_rule_is_known(java_rule_in_epilogue(&span.code, 0, span.size, 0)));
    assert_rule(java_rule_in_epilogue(&span.code, 0, span.size, 4), 16, 1);
    assert_rule(java_rule_in_epilogue(&span.code, 0, span.size, 5), 8, 0);
}

UNIT_TEST(only_a_jump_out_of_a_method_ends_an_epilogue)
{
    struct code_span span = SPAN("\x5d\xe9\x00\x01\x00\x00"); /* pop rbp; jmp 0x106 */
    assert_rule(java_rule_in_epilogue(&span.code, 0, 0x100, 0), 16, 1);
    assert_rule(java_rule_in_epilogue(&span.code, 0, 0x100, 1), 8, 0);
    assert_false(java_rule_is_known(java_rule_in_epilogue(&span.code, 0, 0x200, 1)));
}

UNIT_TEST(a_slow_path_has_pushed_what_it_pops_before_it_jumps_back)
{
    /* push rax; sub rsp, 24; call; add rsp, 24; pop rax; jmp 0 */
    struct code_span span =
        SPAN("\x50\x48\x83\xec\x18\xe8\x00\x10\x00\x00\x48\x83\xc4\x18\x58\xeb\xef");
    static const int32_t pushed[][2] = {{0, 0}, {1, 8}, {5, 32}, {10, 32}, {14, 8}, {15, 0}};
    for (size_t index = 0; index < COUNT_OF(pushed); index++)
        assert_int_equal(java_bytes_pushed(&span.code, 0, span.size, (uint64_t)pushed[index][0]),
                         pushed[index][1]);
    assert_int_equal(java_bytes_pushed(&span.code, 1, span.size, 10), 0);
}

UNIT_TEST(the_return_address_is_on_top_before_the_jump_to_an_exception_handler)
{
    struct code_span span = SPAN("\x5a\xff\xe3"); /* pop rdx; jmp rbx */
    struct java_rule rule = java_rule_after_leave(&span.code, 0);
    assert_rule(rule, 8, 0);
    assert_true(rule.is_ip_on_top);
}

enum {
    BODY = 0x1000,
    ENTRY_STUB = 0x2000,
};

static bool enters_monitor(struct java_body *body, uint64_t target)
{
    (void)body;
    return target == ENTRY_STUB;
}

/* Two monitors in turn use one slot. Their slow paths follow the body, in another order. */
/* clang-format off */
static const char two_monitors[] =
    "\x48\x8d\x74\x24\x20\x75\x1a"                   /* 00: lea rsi, [rsp+32]; jne 21 */
    "\x75\x1f"                                       /* 07: jne 28 */
    "\x48\x8d\x74\x24\x20\x75\x0a"                   /* 09: lea rsi, [rsp+32]; jne 1a */
    "\x75\x22"                                       /* 10: jne 34 */
    "\x75\x2c\xc3"                                   /* 12: jne 40; ret */
    "\xe8\xe6\x2f\x00\x00"                           /* 15: a call that never returns */
    "\xe8\xe1\x0f\x00\x00\xeb\xef"                   /* 1a: the second entry; jmp 10 */
    "\xe8\xda\x0f\x00\x00\xeb\xdf"                   /* 21: the first entry; jmp 07 */
    "\x48\x8d\x44\x24\x20\xe8\xce\x1f\x00\x00\xeb\xd5" /* 28: the first exit; jmp 09 */
    "\x48\x8d\x44\x24\x20\xe8\xc2\x1f\x00\x00\xeb\xd2" /* 34: the second exit; jmp 12 */
    "\xe8\xbb\x3f\x00\x00\xeb\xcd";                  /* 40: a barrier's slow path; jmp 14 */
/* clang-format on */

UNIT_TEST(a_slow_path_leads_to_the_code_that_it_belongs_to)
{
    struct code_span span = code_span_over(two_monitors, sizeof(two_monitors) - 1, BODY, 8);
    struct java_body body = {&span.code, BODY, BODY + span.size, enters_monitor};
    AUTO_ARRAY return_address_list entries = {0};
    assert_true(java_find_monitor_entries(&body, BODY + 0x32, &entries));
    assert_true(java_find_monitor_entries(&body, BODY + 0x3e, &entries));
    assert_false(java_find_monitor_entries(&body, BODY + 0x45, &entries));
    assert_int_equal(entries.count, 2);
    assert_memory_equal(entries.items, ((uint64_t[]){BODY + 0x26, BODY + 0x1f}), 16);

    uint64_t target;
    assert_int_equal(java_follow_flow(&body, BODY + 0x45, UINT64_MAX, &target), JAVA_FLOW_JUMPS);
    assert_int_equal(target, BODY + 0x14);
    assert_int_equal(java_follow_flow(&body, BODY + 0x10, BODY + 0x1a, &target), JAVA_FLOW_ENDS);
    assert_int_equal(java_follow_flow(&body, BODY + 0x15, BODY + 0x1a, &target), JAVA_FLOW_REACHES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_prologue_is_read_even_after_the_method_is_made_not_entrant),
        cmocka_unit_test(an_epilogue_has_a_rule_once_the_frame_is_freed),
        cmocka_unit_test(only_a_jump_out_of_a_method_ends_an_epilogue),
        cmocka_unit_test(a_slow_path_has_pushed_what_it_pops_before_it_jumps_back),
        cmocka_unit_test(the_return_address_is_on_top_before_the_jump_to_an_exception_handler),
        cmocka_unit_test(a_slow_path_leads_to_the_code_that_it_belongs_to),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

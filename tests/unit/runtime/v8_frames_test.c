/* Where the return address is, in code of the shapes that V8's builtins have. */
#include "../unit.h"
#include "arch/v8_frames.h"

#define SPAN(bytes) code_span_over(bytes, sizeof(bytes) - 1, 0, 8)

/* Its offset from the stack pointer, or -1 if it is not on the stack. */
static int32_t slot_at(struct code_span span, uint64_t offset)
{
    v8_frame_spans spans = {0};
    v8_trace_frames(&span.code, 0, (uint32_t)span.size, false, &spans);
    struct v8_frame_state state = spans.items[array_count_up_to(&spans, offset) - 1].state;
    array_deinit(&spans);
    return state.is_on_stack ? state.depth - 8 : -1;
}

UNIT_TEST(a_pushed_copy_of_the_return_address_takes_its_place)
{
    /* push r11; push rdx; push [rsp+16]; mov [rsp+24], rbx; jmp rcx */
    struct code_span span = SPAN("\x41\x53\x52\xff\x74\x24\x10\x48\x89\x5c\x24\x18\xff\xe1");
    assert_int_equal(slot_at(span, 3), 16);
    assert_int_equal(slot_at(span, 7), 0);
    assert_int_equal(slot_at(span, 12), 0);
}

UNIT_TEST(a_slot_that_is_overwritten_no_longer_has_the_return_address)
{
    /* mov rax, [rsp]; mov [rsp], rbx; push rax; jmp rcx */
    struct code_span span = SPAN("\x48\x8b\x04\x24\x48\x89\x1c\x24\x50\xff\xe1");
    assert_int_equal(slot_at(span, 4), 0);
    assert_int_equal(slot_at(span, 8), -1);
    assert_int_equal(slot_at(span, 9), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pushed_copy_of_the_return_address_takes_its_place),
        cmocka_unit_test(a_slot_that_is_overwritten_no_longer_has_the_return_address),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

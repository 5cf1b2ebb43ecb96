/* The stage of each instruction of a function in the shape that V8 gives optimised code. */
#include "arch/frame_rules.h"
#include "base/compiler.h"
#include "unit.h"

#define INSTRUCTION(bytes, stage) \
    { \
        bytes, sizeof(bytes) - 1, FRAME_STAGE_##stage \
    }

static const struct {
    const char *bytes;
    uint32_t size;
    enum frame_stage stage;
} function[] = {
    INSTRUCTION("\x8b\x59\xf4", LEAF),             /* mov ebx, [rcx-12] */
    INSTRUCTION("\xf6\x43\x16\x20", LEAF),         /* test byte [rbx+22], 32 */
    INSTRUCTION("\x74\x03", LEAF),                 /* jz over the next */
    INSTRUCTION("\x41\xff\xe2", COMPLETE),         /* jmp r10, which may as well be a switch */
    INSTRUCTION("\x55", LEAF),                     /* push rbp */
    INSTRUCTION("\x48\x89\xe5", FP_PUSHED),        /* mov rbp, rsp */
    INSTRUCTION("\x56", COMPLETE),                 /* push rsi */
    INSTRUCTION("\x48\x83\xec\x18", COMPLETE),     /* sub rsp, 24 */
    INSTRUCTION("\xe8\x00\x01\x00\x00", COMPLETE), /* call */
    INSTRUCTION("\x48\xc1\xe1\x20", COMPLETE),     /* shl rcx, 32 */
    INSTRUCTION("\x48\x8b\x4d\xe8", COMPLETE),     /* mov rcx, [rbp-24] */
    INSTRUCTION("\x48\x8b\xe5", COMPLETE),         /* mov rsp, rbp */
    INSTRUCTION("\x5d", COMPLETE),                 /* pop rbp */
    INSTRUCTION("\x48\x83\xf9\x02", LEAF),         /* cmp rcx, 2 */
    INSTRUCTION("\x7f\x03", LEAF),                 /* jg over the next */
    INSTRUCTION("\xc2\x10\x00", LEAF),             /* ret 16 */
    INSTRUCTION("\x41\x5a", LEAF),                 /* pop r10 */
    INSTRUCTION("\x48\x8d\x24\xcc", UNKNOWN),      /* lea rsp, [rsp+rcx*8] */
    INSTRUCTION("\x41\x52", UNKNOWN),              /* push r10 */
    INSTRUCTION("\xc3", LEAF),                     /* ret */
};

UNIT_TEST(the_frame_pointer_is_trusted_only_between_prologue_and_epilogue)
{
    uint8_t text[64] = {0};
    uint32_t address = 0;
    for (size_t index = 0; index < COUNT_OF(function); address += function[index++].size)
        memcpy(text + address, function[index].bytes, function[index].size);
    struct code_span span = code_span_over(text, sizeof(text), 0, 8);
    address = 0;
    for (size_t index = 0; index < COUNT_OF(function); address += function[index++].size)
        assert_int_equal(frame_stage_at(&span.code, address), function[index].stage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_frame_pointer_is_trusted_only_between_prologue_and_epilogue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

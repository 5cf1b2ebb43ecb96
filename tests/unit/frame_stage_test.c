/* The stage of each instruction of a function in the shape that V8 gives optimised code. */
#include "base/compiler.h"
#include "runtime/perfmap/frame_stage.h"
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
    INSTRUCTION("\x8b\x59\xf4", BARE),           /* mov ebx, [rcx-12] */
    INSTRUCTION("\xf6\x43\x16\x20", BARE),       /* test byte [rbx+22], 32 */
    INSTRUCTION("\x74\x03", BARE),               /* jz over the next */
    INSTRUCTION("\x41\xff\xe2", FRAMED),         /* jmp r10, which may as well be a switch */
    INSTRUCTION("\x55", BARE),                   /* push rbp */
    INSTRUCTION("\x48\x89\xe5", PUSHED),         /* mov rbp, rsp */
    INSTRUCTION("\x56", FRAMED),                 /* push rsi */
    INSTRUCTION("\x48\x83\xec\x18", FRAMED),     /* sub rsp, 24 */
    INSTRUCTION("\xe8\x00\x01\x00\x00", FRAMED), /* call */
    INSTRUCTION("\x48\xc1\xe1\x20", FRAMED),     /* shl rcx, 32 */
    INSTRUCTION("\x48\x8b\x4d\xe8", FRAMED),     /* mov rcx, [rbp-24] */
    INSTRUCTION("\x48\x8b\xe5", FRAMED),         /* mov rsp, rbp */
    INSTRUCTION("\x5d", FRAMED),                 /* pop rbp */
    INSTRUCTION("\x48\x83\xf9\x02", BARE),       /* cmp rcx, 2 */
    INSTRUCTION("\x7f\x03", BARE),               /* jg over the next */
    INSTRUCTION("\xc2\x10\x00", BARE),           /* ret 16 */
    INSTRUCTION("\x41\x5a", BARE),               /* pop r10 */
    INSTRUCTION("\x48\x8d\x24\xcc", LOST),       /* lea rsp, [rsp+rcx*8] */
    INSTRUCTION("\x41\x52", LOST),               /* push r10 */
    INSTRUCTION("\xc3", BARE),                   /* ret */
};

static uint8_t text[64];

static struct cursor text_at(struct pe_code *code, uint32_t address)
{
    (void)code;
    return cursor_over(text + address, sizeof(text) - address);
}

UNIT_TEST(the_frame_pointer_is_trusted_only_between_prologue_and_epilogue)
{
    uint32_t address = 0;
    for (size_t index = 0; index < COUNT_OF(function); address += function[index++].size)
        memcpy(text + address, function[index].bytes, function[index].size);
    struct pe_code code = {.word_size = 8, .at = text_at};
    address = 0;
    for (size_t index = 0; index < COUNT_OF(function); address += function[index++].size)
        assert_int_equal(frame_stage_at(&code, address), function[index].stage);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_frame_pointer_is_trusted_only_between_prologue_and_epilogue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

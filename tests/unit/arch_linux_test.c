/* What the Linux engines ask of arch/x86: registers, system calls and breakpoints. */
#include "unit.h"

#include <asm/perf_regs.h>
#include <sys/syscall.h>

#include "arch/linux/breakpoint.h"
#include "arch/linux/syscalls.h"
#include "arch/linux/thread_regs.h"
#include "model/stack_copy.h"

UNIT_TEST(a_perf_sample_and_saved_registers_give_the_same_values)
{
    const saved_regs saved = {.rax = 1,
                              .rbx = 2,
                              .rcx = 3,
                              .rdx = 4,
                              .rsi = 5,
                              .rdi = 6,
                              .rbp = 7,
                              .rsp = 8,
                              .rip = 9,
                              .r8 = 10,
                              .r9 = 11,
                              .r10 = 12,
                              .r11 = 13,
                              .r12 = 14,
                              .r13 = 15,
                              .r14 = 16,
                              .r15 = 17};
    uint64_t words[REGISTER_COUNT];
    for (size_t index = 0; index < COUNT_OF(words); index++)
        words[index] = index + 1;
    assert_int_equal(thread_regs_perf_mask(),
                     ((2ULL << PERF_REG_X86_IP) - 1) | 0xffULL << PERF_REG_X86_R8);
    struct cursor sample = cursor_over(words, sizeof(words));
    struct registers from_perf = thread_regs_from_perf(&sample, 8);
    struct registers from_saved = thread_regs_from_saved(&saved, 8);
    assert_false(sample.failed || sample.left);
    assert_memory_equal(from_perf.values, from_saved.values, sizeof(from_saved.values));
    assert_int_equal(from_saved.values[REGISTER_FP], saved.rbp);
    assert_int_equal(from_saved.values[REGISTER_SP], saved.rsp);
    assert_int_equal(from_saved.values[REGISTER_IP], saved.rip);
}

UNIT_TEST(the_registers_of_32_bit_code_lose_their_upper_halves)
{
    const saved_regs saved = {.rsp = 0xffffffffff800000};
    assert_int_equal(thread_regs_from_saved(&saved, 4).values[REGISTER_SP], 0xff800000);
}

UNIT_TEST(a_call_number_depends_on_the_word_size)
{
    assert_int_equal(syscall_kind_of(SYS_close, 8), SYSCALL_CLOSE);
    assert_int_equal(syscall_kind_of(SYS_close, 4), SYSCALL_READ);
    assert_int_equal(syscall_kind_of(6, 4), SYSCALL_CLOSE);
    assert_int_equal(syscall_kind_of(SYS_getpid, 8), SYSCALL_OTHER);
    /* The table marks a call that one word size lacks with -1. */
    assert_int_equal(syscall_kind_of(-1, 8), SYSCALL_OTHER);
    assert_int_equal(syscall_kind_of(-1, 4), SYSCALL_OTHER);
}

UNIT_TEST(a_one_byte_push_is_told_from_a_trap_by_the_stack)
{
    const uint8_t push_rbp = 0x55;
    const uint8_t rex_prefix = 0x48;
    uint64_t top = 0x1234;
    struct stack_segment segment = {0x1000, sizeof(top), (const uint8_t *)&top};
    struct stack_copy stack = stack_copy_over(&segment, 1, 0);
    struct registers registers = {
        {[REGISTER_AX] = top, [REGISTER_SP] = 0x1000, [REGISTER_FP] = top}, REGISTERS_ALL, 8};
    assert_true(breakpoint_has_completed(&push_rbp, &registers, &stack.memory));
    assert_false(breakpoint_has_completed(&push_rbp, &registers, NULL));
    assert_false(breakpoint_has_completed(&rex_prefix, &registers, &stack.memory));
    top++;
    assert_false(breakpoint_has_completed(&push_rbp, &registers, &stack.memory));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_perf_sample_and_saved_registers_give_the_same_values),
        cmocka_unit_test(the_registers_of_32_bit_code_lose_their_upper_halves),
        cmocka_unit_test(a_call_number_depends_on_the_word_size),
        cmocka_unit_test(a_one_byte_push_is_told_from_a_trap_by_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

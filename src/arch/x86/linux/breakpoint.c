#include "arch/linux/breakpoint.h"

enum {
    INT3_SIZE = 1,
    PUSH_REGISTER = 0x50, /* with the register's number in the low three bits */
    REGISTER_MASK = 7,
};

/* arch_uprobe_analyze_insn in arch/x86/kernel/uprobes.c emulates pushes and branches. */
__asm__(".pushsection .text\n"
        ".globl breakpoint_emulated_function, breakpoint_stepped_function\n"
        "breakpoint_emulated_function: push %rbx; pop %rbx; ret\n"
        "breakpoint_stepped_function: mov %rdi, %rax; ret\n"
        ".popsection");

uint64_t breakpoint_trap_offset(void)
{
    return INT3_SIZE;
}

/* After a one-byte push, its register is on top of the stack. */
bool breakpoint_has_completed(const uint8_t *instruction, const struct registers *registers,
                              struct target_memory *stack)
{
    uint64_t top = 0;
    return (*instruction & ~REGISTER_MASK) == PUSH_REGISTER && stack &&
           stack->read(stack, registers->values[REGISTER_SP], &top, registers->word_size) ==
               MEMORY_OK &&
           top == registers_wrap(registers, registers->values[*instruction & REGISTER_MASK]);
}

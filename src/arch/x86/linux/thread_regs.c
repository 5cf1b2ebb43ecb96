/* It comes first, since <asm/ptrace.h> defines its enumerators as macros. */
#include <sys/ptrace.h>

#include "arch/linux/thread_regs.h"

#include <asm/perf_regs.h>
#include <errno.h>
#include <sys/user.h>

#include "base/compiler.h"

/* In the order of their bits, in which the kernel writes them. */
static const struct {
    uint8_t theirs;
    uint8_t ours;
} perf_registers[] = {
    {PERF_REG_X86_AX, REGISTER_AX},   {PERF_REG_X86_BX, REGISTER_BX},
    {PERF_REG_X86_CX, REGISTER_CX},   {PERF_REG_X86_DX, REGISTER_DX},
    {PERF_REG_X86_SI, REGISTER_SI},   {PERF_REG_X86_DI, REGISTER_DI},
    {PERF_REG_X86_BP, REGISTER_BP},   {PERF_REG_X86_SP, REGISTER_SP},
    {PERF_REG_X86_IP, REGISTER_IP},   {PERF_REG_X86_R8, REGISTER_R8},
    {PERF_REG_X86_R9, REGISTER_R9},   {PERF_REG_X86_R10, REGISTER_R10},
    {PERF_REG_X86_R11, REGISTER_R11}, {PERF_REG_X86_R12, REGISTER_R12},
    {PERF_REG_X86_R13, REGISTER_R13}, {PERF_REG_X86_R14, REGISTER_R14},
    {PERF_REG_X86_R15, REGISTER_R15},
};

struct registers thread_regs_from_saved(const saved_regs *saved, uint8_t word_size)
{
    struct registers registers = {
        .values = {saved->rax, saved->rcx, saved->rdx, saved->rbx, saved->rsp, saved->rbp,
                   saved->rsi, saved->rdi, saved->r8, saved->r9, saved->r10, saved->r11, saved->r12,
                   saved->r13, saved->r14, saved->r15, saved->rip},
        .known = REGISTERS_ALL,
        .word_size = word_size,
    };
    for (size_t id = 0; id < REGISTER_COUNT; id++)
        registers.values[id] = registers_wrap(&registers, registers.values[id]);
    return registers;
}

uint64_t thread_regs_perf_mask(void)
{
    uint64_t mask = 0;
    for (size_t index = 0; index < COUNT_OF(perf_registers); index++)
        mask |= 1ULL << perf_registers[index].theirs;
    return mask;
}

struct registers thread_regs_from_perf(struct cursor *sample, uint8_t word_size)
{
    struct registers registers = {.known = REGISTERS_ALL, .word_size = word_size};
    for (size_t index = 0; index < COUNT_OF(perf_registers); index++)
        registers.values[perf_registers[index].ours] =
            registers_wrap(&registers, cursor_u64(sample));
    return registers;
}

struct registers thread_regs_of_blocked(uint64_t stack_pointer, uint64_t address)
{
    /* rax is -ENOSYS during any call. A zero would make a thread that waits in clone look like its
     * child. */
    return (struct registers){
        .values = {[REGISTER_AX] = (uint64_t)-ENOSYS,
                   [REGISTER_SP] = stack_pointer,
                   [REGISTER_IP] = address},
        .known = REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_IP),
    };
}

/* user_regs_struct is pt_regs, followed by the segment registers. */
_Static_assert(offsetof(struct user_regs_struct, fs_base) == sizeof(saved_regs), "same start");

bool thread_regs_read_stopped(uint32_t tid, struct stopped_regs *stopped)
{
    union {
        struct user_regs_struct all;
        saved_regs saved;
    } state;
    if (ptrace(PTRACE_GETREGS, tid, 0, &state) != 0)
        return false;
    bool is_32_bit = state.all.cs == X86_USER32_CS;
    *stopped = (struct stopped_regs){
        .registers = thread_regs_from_saved(&state.saved, is_32_bit ? 4 : 8),
        .thread_pointer = is_32_bit ? state.all.gs_base : state.all.fs_base,
        .syscall = (int32_t)state.all.orig_rax,
        .syscall_result = is_32_bit ? (int32_t)state.all.rax : (int64_t)state.all.rax,
    };
    return true;
}

void thread_regs_set_syscall_result(uint32_t tid, long result)
{
    ptrace(PTRACE_POKEUSER, tid, offsetof(struct user_regs_struct, rax), result);
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads the mode and the flags from saved x86 registers. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "arch/x86/bpf/saved_regs.h"
#include "arch/x86/registers.h"

enum {
    MAX_INSTRUCTION_SIZE = 15,
};

/* The low bits of the code segment are the privilege level. */
static __always_inline bool regs_are_user(const saved_regs *regs)
{
    return regs->cs & 3;
}

static __always_inline __u64 regs_word_size(const saved_regs *user)
{
    return (__u16)user->cs == X86_USER32_CS ? 4 : 8;
}

/* In the order of enum register_id. */
static __always_inline void regs_list_values(const saved_regs *user, __u64 word_size,
                                             uint64_t *values)
{
    __u64 mask = word_size == 4 ? 0xffffffff : ~0ULL;
    values[REGISTER_AX] = user->rax & mask;
    values[REGISTER_CX] = user->rcx & mask;
    values[REGISTER_DX] = user->rdx & mask;
    values[REGISTER_BX] = user->rbx & mask;
    values[REGISTER_SP] = user->rsp & mask;
    values[REGISTER_BP] = user->rbp & mask;
    values[REGISTER_SI] = user->rsi & mask;
    values[REGISTER_DI] = user->rdi & mask;
    values[REGISTER_R8] = user->r8;
    values[REGISTER_R9] = user->r9;
    values[REGISTER_R10] = user->r10;
    values[REGISTER_R11] = user->r11;
    values[REGISTER_R12] = user->r12;
    values[REGISTER_R13] = user->r13;
    values[REGISTER_R14] = user->r14;
    values[REGISTER_R15] = user->r15;
    values[REGISTER_IP] = user->rip & mask;
}

/* `condition` is the low four bits of a Jcc opcode, of which the lowest negates. See "Condition
 * Test (tttn) Field" in appendix B of Intel's manual, volume 2. */
static __always_inline bool regs_take_jump(const saved_regs *regs, __u32 condition)
{
    __u64 flags = regs->eflags;
    __u32 carry = flags & 1, parity = flags >> 2 & 1, zero = flags >> 6 & 1;
    __u32 sign = flags >> 7 & 1, overflow = flags >> 11 & 1, less = sign ^ overflow;
    __u32 holds = overflow | carry << 1 | zero << 2 | (carry | zero) << 3 | sign << 4 |
                  parity << 5 | less << 6 | (less | zero) << 7;
    return (holds >> (condition >> 1) ^ condition) & 1;
}

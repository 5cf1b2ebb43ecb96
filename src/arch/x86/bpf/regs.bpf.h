/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads the mode and the flags from saved x86 registers. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "arch/x86/bpf/saved_regs.h"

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

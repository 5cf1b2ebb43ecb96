/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* See arch/bpf/saved_regs.h. */
#pragma once

#include <asm/ptrace.h>

typedef struct pt_regs saved_regs;

#define SAVED_IP(regs) ((regs)->rip)
#define SAVED_SP(regs) ((regs)->rsp)

enum {
    X86_USER32_CS = 0x23, /* __USER32_CS in arch/x86/include/asm/segment.h */
};

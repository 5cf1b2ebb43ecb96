/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The registers as the kernel saves them, in a form that BPF programs and user space share. Each
 * architecture defines the type `saved_regs`, and the lvalues SAVED_IP(regs) and SAVED_SP(regs). */
#pragma once

#include "arch/x86/bpf/saved_regs.h"

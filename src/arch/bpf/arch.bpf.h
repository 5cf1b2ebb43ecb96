/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the BPF programs need to know of the processor. Each architecture defines:
 *
 * - struct thread_struct, and KERNEL_STACK_SIZE and MAX_INSTRUCTION_SIZE
 * - regs_are_user, regs_word_size, regs_list_values and regs_take_jump
 * - regs_syscall, regs_unfinished_syscall and regs_syscall_argument
 * - syscall_is_exec, syscall_is_poll, syscall_is_select, syscall_is_restart and
 * syscall_is_socketcall
 * - thread_pointer, red_zone_size and find_interrupted_pointer */
#pragma once

#include "arch/x86/bpf/stack.bpf.h"
#include "arch/x86/bpf/syscalls.bpf.h"

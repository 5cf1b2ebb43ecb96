/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The system call that an x86 thread is in, and its arguments. */
#pragma once

#include "arch/x86/bpf/regs.bpf.h"

/* From syscall_64.tbl and syscall_32.tbl in arch/x86/entry/syscalls. */
enum {
    CALL_POLL_64 = 7,
    CALL_SELECT_64 = 23,
    CALL_EXECVE_64 = 59,
    CALL_RESTART_64 = 219,
    CALL_PSELECT_64 = 270,
    CALL_PPOLL_64 = 271,
    CALL_RESTART_32 = 0,
    CALL_EXECVE_32 = 11,
    CALL_SOCKETCALL_32 = 102,
    CALL_SELECT_32 = 142,
    CALL_POLL_32 = 168,
    CALL_PSELECT_32 = 308,
    CALL_PPOLL_32 = 309,
    CALL_PSELECT_TIME64_32 = 413,
    CALL_PPOLL_TIME64_32 = 414,
};

enum {
    NO_RESULT_YET = -38, /* -ENOSYS, which arch/x86/entry/entry_64.S puts in rax on entry */
};

/* The call by which the thread entered the kernel. Negative after an interrupt or a fault. */
static __always_inline __s64 regs_syscall(const saved_regs *user)
{
    return (__s64)user->orig_rax;
}

/* The same, but -1 once the call has its result. */
static __always_inline __s64 regs_unfinished_syscall(const saved_regs *user)
{
    return regs_syscall(user) >= 0 && (__s64)user->rax == NO_RESULT_YET ? regs_syscall(user) : -1;
}

/* `index` is a constant from 0 to 2. */
static __always_inline __u64 regs_syscall_argument(const saved_regs *user, __u64 word_size,
                                                   int index)
{
    if (word_size == 4)
        return (__u32)(index == 0 ? user->rbx : index == 1 ? user->rcx : user->rdx);
    return index == 0 ? user->rdi : index == 1 ? user->rsi : user->rdx;
}

static __always_inline bool syscall_is_exec(__s64 call, __u64 word_size)
{
    return call == (word_size == 4 ? CALL_EXECVE_32 : CALL_EXECVE_64);
}

static __always_inline bool syscall_is_poll(__s64 call, __u64 word_size)
{
    if (word_size == 4)
        return call == CALL_POLL_32 || call == CALL_PPOLL_32 || call == CALL_PPOLL_TIME64_32;
    return call == CALL_POLL_64 || call == CALL_PPOLL_64;
}

static __always_inline bool syscall_is_select(__s64 call, __u64 word_size)
{
    if (word_size == 4)
        return call == CALL_SELECT_32 || call == CALL_PSELECT_32 || call == CALL_PSELECT_TIME64_32;
    return call == CALL_SELECT_64 || call == CALL_PSELECT_64;
}

static __always_inline bool syscall_is_restart(__s64 call, __u64 word_size)
{
    return call == (word_size == 4 ? CALL_RESTART_32 : CALL_RESTART_64);
}

/* Its second argument points to those of the socket call that it makes. */
static __always_inline bool syscall_is_socketcall(__s64 call, __u64 word_size)
{
    return word_size != 8 && call == CALL_SOCKETCALL_32;
}

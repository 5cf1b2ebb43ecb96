/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What a system call waits on, where its registers do not say. capture/linux/blocked_call.c finds
 * the same for the other engines. */
#pragma once

#include "capture/bpf/stacks.bpf.h"

enum {
    /* A descriptor that was found in memory has its enum record_interest in so many low bits. */
    INTEREST_BITS = 2,
    INTEREST_MASK = (1 << INTEREST_BITS) - 1,
    SET_WORD_BITS = 32,
    /* POLLOUT in include/uapi/asm-generic/poll.h, as a bit of a whole struct pollfd. */
    POLLS_OUTPUT_BIT = 32 + 2,
    MIN_ADDRESS = 4096,
};

static __always_inline __u32 with_interest(__u32 descriptor, bool is_input)
{
    return descriptor << INTEREST_BITS | (is_input ? INTEREST_INPUT : INTEREST_OTHER);
}

/* The position of the only bit that is set. */
static __always_inline __u32 position_of(__u32 bit)
{
    /* Counts the bits below it, without a branch for the verifier to follow. */
    __u32 below = bit - 1;
    below -= below >> 1 & 0x55555555;
    below = (below & 0x33333333) + (below >> 2 & 0x33333333);
    return ((below + (below >> 4)) & 0x0f0f0f0f) * 0x01010101 >> 24;
}

/* The only descriptor in the sets, or 0. */
__noinline __u32 selected_descriptor(__u64 count, __u64 readers, __u64 writers)
{
    __u32 found = 0;
    if (count > RECORD_MAX_SELECTED)
        return 0;
    for (__u32 first = 0; first < RECORD_MAX_SELECTED && first < count; first += SET_WORD_BITS) {
        __u32 written = writers ? read_word(writers + first / 8, sizeof(__u32)) : 0;
        __u32 set = written | (readers ? read_word(readers + first / 8, sizeof(__u32)) : 0);
        if (count - first < SET_WORD_BITS)
            set &= (1U << (count - first)) - 1;
        if (!set)
            continue;
        if (found || set & (set - 1))
            return 0;
        found = with_interest(first + position_of(set), !(written & set));
    }
    return found;
}

static __always_inline bool keeps_descriptor_in_memory(__s64 call, __u64 word_size)
{
    return syscall_is_select(call, word_size) || syscall_is_socketcall(call, word_size) ||
           syscall_is_poll(call, word_size) || syscall_is_restart(call, word_size);
}

/* That memory is out of reach once the thread has left the CPU. Returns the descriptor with its
 * interest, or 0. */
static __always_inline __u32 descriptor_in_memory(const saved_regs *user)
{
    __s64 call = regs_syscall(user);
    __u64 word_size = regs_word_size(user);
    if (!keeps_descriptor_in_memory(call, word_size))
        return 0;
    __u64 first = regs_syscall_argument(user, word_size, 0);
    __u64 second = regs_syscall_argument(user, word_size, 1);
    if (syscall_is_select(call, word_size))
        return selected_descriptor((__u32)first, second, regs_syscall_argument(user, word_size, 2));
    if (syscall_is_socketcall(call, word_size))
        return with_interest(read_word(second, sizeof(__u32)), false);
    /* Of the calls that are restarted, only poll blocks with 1 there. */
    if ((__u32)second != 1)
        return 0;
    __u64 polled = read_word(first, sizeof(polled));
    return with_interest(polled, !(polled >> POLLS_OUTPUT_BIT & 1));
}

/* In struct restart_block of include/linux/restart_block.h, the members for a poll and a futex both
 * start with the call's first argument. A futex has its flags, with FLAGS_HAS_TIMEOUT, where a poll
 * has a boolean. */
static __always_inline enum record_restart resumed_call(struct task_struct *task, __u64 first)
{
    if (first < MIN_ADDRESS || (__u64)BPF_CORE_READ(task, restart_block.poll.ufds) != first)
        return RESUMES_SLEEP;
    return (__u32)BPF_CORE_READ(task, restart_block.poll.has_timeout) > 1 ? RESUMES_FUTEX
                                                                          : RESUMES_POLL;
}

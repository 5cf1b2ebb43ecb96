/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Where the stacks of an x86 thread end: its thread pointer, its red zone and its signal frames. */
#pragma once

#include "arch/bpf/user_memory.bpf.h"

#include <bpf/bpf_core_read.h>

enum {
    KERNEL_STACK_SIZE = 16384, /* THREAD_SIZE in arch/x86/include/asm/page_64_types.h */
    RED_ZONE = 128,            /* System V AMD64 ABI, 3.2.2 */
};

/* The layout of a signal frame: get_sigframe in arch/x86/kernel/signal.c, and
 * arch/x86/include/asm/sigframe.h. */
enum {
    XSAVE_ALIGNMENT = 64,
    MAX_XSAVE_SIZE = 12 * 1024,
    X87_STATE_SIZE = 112,
    /* How far the sigcontext lies below the floating-point state that it points to. */
    SIGCONTEXT_BELOW_XSAVE_64 = 408,
    SIGCONTEXT_BELOW_X87_WITH_INFO = 112,
    SIGCONTEXT_BELOW_X87 = 732,
    /* The offsets of `sp` and `fpstate`; see arch/x86/include/uapi/asm/sigcontext.h. */
    POINTER_FIELD_64 = 120,
    FPSTATE_FIELD_64 = 184,
    POINTER_FIELD_32 = 28,
    FPSTATE_FIELD_32 = 76,
};

/* libbpf finds the offsets of these fields in the running kernel. */
struct desc_struct {
    __u16 limit0;
} __attribute__((preserve_access_index));

struct thread_struct {
    struct desc_struct tls_array[3];
    unsigned long fsbase;
} __attribute__((preserve_access_index));

/* 32-bit code has it as the base of a segment descriptor; see arch/x86/include/asm/desc_defs.h. */
static __always_inline __u64 thread_pointer(struct thread_struct *thread, __u64 word_size)
{
    if (word_size == 8)
        return thread->fsbase;
    __u64 segment = 0;
    bpf_core_read(&segment, sizeof(segment), &thread->tls_array[0]);
    return (segment >> 16 & 0xffffff) | (segment >> 56 << 24);
}

/* The bytes below the stack pointer that a function may use. */
static __always_inline __u64 red_zone_size(__u64 word_size)
{
    return word_size == 8 ? RED_ZONE : 0;
}

/* Whether the kernel built a signal frame below this place for the vector registers. Such a frame
 * points at them, and holds the stack pointer of the code that the signal interrupted. */
__noinline __u64 interrupted_pointer_at(__u64 xsave, __u64 word_size)
{
    if (word_size == 8) {
        __u64 context = xsave - SIGCONTEXT_BELOW_XSAVE_64;
        return read_word(context + FPSTATE_FIELD_64, 8) == xsave
                   ? read_word(context + POINTER_FIELD_64, 8)
                   : 0;
    }
    /* i386 has the x87 state first, and two layouts: with SA_SIGINFO and without. */
    __u64 x87 = xsave - X87_STATE_SIZE;
    __u64 context = x87 - SIGCONTEXT_BELOW_X87_WITH_INFO;
    if (read_word(context + FPSTATE_FIELD_32, 4) != x87)
        context = x87 - SIGCONTEXT_BELOW_X87;
    return read_word(context + FPSTATE_FIELD_32, 4) == x87
               ? read_word(context + POINTER_FIELD_32, 4)
               : 0;
}

/* The stack pointer from before the thread moved to its alternate signal stack, or 0. */
__noinline __u64 find_interrupted_pointer(__u64 top, __u64 word_size)
{
    top &= ~(XSAVE_ALIGNMENT - 1ULL);
    for (__u64 size = 512; size <= MAX_XSAVE_SIZE; size += XSAVE_ALIGNMENT) {
        __u64 pointer = interrupted_pointer_at(top - size, word_size);
        if (pointer)
            return pointer;
    }
    return 0;
}

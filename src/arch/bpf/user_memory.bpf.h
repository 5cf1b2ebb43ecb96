/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Reads the memory of the thread that is running. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

/* 0 if it cannot be read. `size` is 4 or 8. */
static __always_inline __u64 read_word(__u64 address, __u32 size)
{
    __u64 word = 0;
    bpf_probe_read_user(&word, size, (void *)address);
    return word;
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The ring buffers that records go to, and what each record begins with. */
#pragma once

#include "capture/bpf/members.bpf.h"

/* Set before loading. */
const volatile __u32 cpus_per_ring;
const volatile __u32 ring_count;

struct ring {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RECORD_PAGE_SIZE);
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
    __uint(max_entries, RECORD_MAX_RINGS);
    __type(key, __u32);
    __array(values, struct ring);
} rings SEC(".maps");

static __always_inline void *this_ring(void)
{
    __u32 key = bpf_get_smp_processor_id() / cpus_per_ring % ring_count;
    return bpf_map_lookup_elem(&rings, &key);
}

static __always_inline __u64 time_in_lane(__u64 time, enum record_lane lane)
{
    return time / RECORD_LANES * RECORD_LANES + lane;
}

static __always_inline struct record_prefix prefix_of(__u64 time, enum record_kind kind, __u64 size)
{
    return (struct record_prefix){time, bpf_get_smp_processor_id(), kind, size};
}

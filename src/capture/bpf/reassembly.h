/* Reassembles the records of the BPF program into samples. A zeroed one is empty. */
#pragma once

#include "arch/registers.h"
#include "base/array.h"
#include "base/buffer.h"
#include "capture/bpf/ring_reader.h"
#include "model/event.h"
#include "model/stack_copy.h"

enum {
    REASSEMBLY_THREAD_SLOTS = 4096,
};

struct last_tick {
    uint64_t time;
    uint32_t tid;
    uint8_t blocks;
};

struct reassembly {
    uint64_t clock_offset; /* added to each sample's time */
    struct registers registers;
    ARRAY(struct stack_segment) segments;
    struct stack_copy stack;
    struct buffer items;
    struct event event;
    struct last_tick last_ticks[REASSEMBLY_THREAD_SLOTS]; /* a cache, by the low bits of the tid */
};

/* `rest` stands after the header. The event lasts until the next call, and its stack's bytes and
 * kernel frames are those in the ring. */
struct event *reassemble(struct reassembly *reassembly, const struct record_sample *sample,
                         struct ring_reader rest);

void reassembly_deinit(struct reassembly *reassembly);

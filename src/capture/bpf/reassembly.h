/* Reassembles the records of the BPF program into samples. A zeroed one is empty. */
#pragma once

#include "arch/registers.h"
#include "base/array.h"
#include "base/buffer.h"
#include "capture/bpf/records.h"
#include "model/event.h"
#include "model/stack_copy.h"

struct reassembly {
    ARRAY(struct reassembly_cpu) cpus;
    uint64_t clock_offset; /* added to each sample's time */
    struct registers registers;
    struct stack_copy stack;
    struct event event;
    enum record_purpose purpose; /* of that event */
};

/* Returns the sample that this record completes, or NULL. It lasts until the next call. */
const struct event *reassembly_add(struct reassembly *reassembly, const void *record, size_t size);

/* Points the segments at their bytes, which lie one after another. */
struct stack_copy reassembly_stack(const struct buffer *bytes, struct stack_segment *segments,
                                   size_t count, uint64_t cut_at);

void reassembly_deinit(struct reassembly *reassembly);

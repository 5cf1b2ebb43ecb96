/* The BPF program's ring buffers, one for each group of CPUs, read as a single stream in the order
 * of time. A group's CPUs contend only for their own ring's lock. */
#pragma once

#include "base/array.h"
#include "capture/bpf/ring_reader.h"
#include "model/event.h"

enum {
    BPF_RINGS_MAX_LOANS = 128,
};

struct bpf_ring {
    int fd;
    uint64_t *consumer;
    struct ring_reader reader;
    struct ring_record next; /* the first unread one that is no piece, or none */
    uint64_t limit;          /* the producer's position when the delivery began */
    size_t loan_count;
};

struct ring_loan {
    struct stack_loan loan;
    struct bpf_ring *ring;
    uint64_t position;
};

/* Start from a zeroed one. */
struct bpf_rings {
    ARRAY(struct bpf_ring) rings;
    struct ring_loan loans[BPF_RINGS_MAX_LOANS]; /* a queue, oldest first */
    uint64_t first_loan;
    uint64_t next_loan;
};

struct ring_delivery {
    const struct record_prefix *prefix;
    size_t size;
    struct ring_reader rest; /* stands after it, where its pieces are */
    struct stack_loan *loan; /* keeps it and them in the ring; NULL if too much is held already */
};

struct ring_sink {
    void (*on_record)(struct ring_sink *sink, const struct ring_delivery *delivery);
};

/* Returns 0, or as libbpf does a negative errno. It needs bpf_rings_deinit in either case. */
MUST_CHECK int bpf_rings_init(struct bpf_rings *rings, size_t count, uint32_t size);
void bpf_rings_deinit(struct bpf_rings *rings);

/* Gives the room of the loans that have been returned back to the kernel. */
void bpf_rings_release(struct bpf_rings *rings);

/* Delivers all records but pieces, up to a time that has passed, on the program's clock. False if
 * it had to stop sooner, at a record that is still being written. */
bool bpf_rings_deliver(struct bpf_rings *rings, uint64_t until, struct ring_sink *sink);

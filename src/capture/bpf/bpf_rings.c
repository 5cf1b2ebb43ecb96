#include "capture/bpf/bpf_rings.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "os/linux/descriptor.h"

enum {
    MAX_HELD_PARTS = 8, /* loans hold at most one such part of a ring */
};

static size_t readable_size(const struct bpf_ring *ring)
{
    return (size_t)getpagesize() + 2 * ring->reader.size;
}

static int open_ring(struct bpf_ring *ring)
{
    ring->fd =
        bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0, (uint32_t)ring->reader.size, NULL);
    if (ring->fd < 0)
        return ring->fd;
    int page = getpagesize();
    void *consumer = mmap(NULL, (size_t)page, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
    if (consumer == MAP_FAILED)
        return -errno;
    ring->consumer = consumer;
    void *producer = mmap(NULL, readable_size(ring), PROT_READ, MAP_SHARED, ring->fd, page);
    if (producer == MAP_FAILED)
        return -errno;
    ring->reader.producer = producer;
    ring->reader.data = (const uint8_t *)producer + page;
    return 0;
}

int bpf_rings_init(struct bpf_rings *rings, size_t count, uint32_t size)
{
    int result = 0;
    while (rings->rings.count < count && result == 0) {
        array_push(&rings->rings, (struct bpf_ring){.reader.size = size});
        result = open_ring(&rings->rings.items[rings->rings.count - 1]);
    }
    return result;
}

void bpf_rings_deinit(struct bpf_rings *rings)
{
    array_each (ring, &rings->rings) {
        if (ring->reader.producer)
            munmap((void *)ring->reader.producer, readable_size(ring));
        if (ring->consumer)
            munmap(ring->consumer, (size_t)getpagesize());
        descriptor_close_pointer(&ring->fd);
    }
    array_deinit(&rings->rings);
}

/* A sample's pieces come after it, so nothing before its position is needed for it. */
static void release_up_to(struct bpf_ring *ring, uint64_t oldest_held)
{
    uint64_t position = ring->loan_count ? oldest_held : ring->reader.position;
    if (position > *ring->consumer)
        __atomic_store_n(ring->consumer, position, __ATOMIC_RELEASE);
}

void bpf_rings_release(struct bpf_rings *rings)
{
    for (; rings->first_loan < rings->next_loan; rings->first_loan++) {
        struct ring_loan *oldest = &rings->loans[rings->first_loan % BPF_RINGS_MAX_LOANS];
        if (oldest->loan.is_held)
            return;
        oldest->ring->loan_count--;
        release_up_to(oldest->ring, oldest->position);
    }
}

static void find_next(struct bpf_ring *ring)
{
    struct ring_record *next = &ring->next;
    while (ring->reader.position < ring->limit && ring_reader_peek(&ring->reader, next)) {
        if (next->is_busy || (next->prefix && !record_is_piece(next->prefix))) {
            release_up_to(ring, 0);
            return;
        }
        ring_reader_skip(&ring->reader, next);
    }
    *next = (struct ring_record){0};
    release_up_to(ring, 0);
}

static void deliver_next(struct bpf_rings *rings, struct bpf_ring *ring, struct ring_sink *sink)
{
    uint64_t position = ring->reader.position;
    ring_reader_skip(&ring->reader, &ring->next);
    struct ring_delivery delivery = {ring->next.prefix, ring->next.size, .rest = ring->reader};
    if (rings->next_loan - rings->first_loan < BPF_RINGS_MAX_LOANS &&
        position - *ring->consumer < ring->reader.size / MAX_HELD_PARTS) {
        struct ring_loan *loan = &rings->loans[rings->next_loan % BPF_RINGS_MAX_LOANS];
        *loan = (struct ring_loan){.ring = ring, .position = position};
        delivery.loan = &loan->loan;
    }
    sink->on_record(sink, &delivery);
    if (delivery.loan && delivery.loan->is_held) {
        rings->next_loan++;
        ring->loan_count++;
    }
    bpf_rings_release(rings);
    find_next(ring);
}

/* Whatever led to a record was reserved before that record's time, and so is in its ring by now.
 * But it may lie behind one that is being written, and then no ring can go on. */
bool bpf_rings_deliver(struct bpf_rings *rings, uint64_t until, struct ring_sink *sink)
{
    array_each (ring, &rings->rings) {
        ring->limit = __atomic_load_n(ring->reader.producer, __ATOMIC_ACQUIRE);
        find_next(ring);
    }
    for (;;) {
        struct bpf_ring *oldest = NULL;
        array_each (ring, &rings->rings) {
            if (ring->next.is_busy)
                find_next(ring);
            if (ring->next.is_busy)
                return false;
            if (ring->next.prefix &&
                (!oldest || ring->next.prefix->time < oldest->next.prefix->time))
                oldest = ring;
        }
        if (!oldest || oldest->next.prefix->time > until)
            return true;
        deliver_next(rings, oldest, sink);
    }
}

/* The reader of the BPF program's rings, over rings that the test fills as the kernel would. */
#include "unit.h"

#include "capture/bpf/bpf_rings.h"
#include "capture/bpf/reassembly.h"
#include "capture/thinning.h"

enum {
    RING_SIZE = 1 << 16,
};

struct fake_ring {
    uint64_t consumer;
    uint64_t producer;
    uint64_t words[RING_SIZE / 8];
};

struct fixture {
    struct ring_sink sink;
    struct bpf_rings rings;
    struct fake_ring fakes[2];
    struct reassembly reassembly;
    bool holds;
    size_t count;
    uint64_t times[8];
    uint64_t words[8][4]; /* those at 0x1000, 0x1004, 0x2000 and 0x3000, or 0 */
    struct stack_loan *loans[8];
};

static void on_record(struct ring_sink *sink, const struct ring_delivery *delivery)
{
    struct fixture *self = CONTAINER_OF(sink, struct fixture, sink);
    struct event *event =
        reassemble(&self->reassembly, (const void *)delivery->prefix, delivery->rest);
    struct target_memory *memory = &event->stack.copy->memory;
    static const uint64_t addresses[] = {0x1000, 0x1004, 0x2000, 0x3000};
    for (size_t index = 0; index < COUNT_OF(addresses); index++) {
        uint64_t word;
        if (memory->read(memory, addresses[index], &word, sizeof(word)) == MEMORY_OK)
            self->words[self->count][index] = word;
    }
    delivery->loan->is_held = self->holds;
    self->loans[self->count] = delivery->loan;
    self->times[self->count++] = event->time;
}

static int set_up(void **state)
{
    struct fixture *self = *state = heap_allocate(1, sizeof(*self));
    self->sink.on_record = on_record;
    for (struct fake_ring *fake = self->fakes; fake < self->fakes + COUNT_OF(self->fakes); fake++) {
        struct ring_reader reader = {(uint8_t *)fake->words, RING_SIZE,
                                     .producer = &fake->producer};
        array_push(&self->rings.rings, (struct bpf_ring){-1, &fake->consumer, .reader = reader});
    }
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *self = *state;
    array_deinit(&self->rings.rings);
    reassembly_deinit(&self->reassembly);
    free(self);
    return 0;
}

/* Returns the word that holds its length and its flags. */
static uint64_t *append(struct fake_ring *ring, const void *record, size_t size)
{
    uint64_t *header = &ring->words[ring->producer / 8];
    *header = size;
    memcpy(header + 1, record, size);
    ring->producer += BPF_RINGBUF_HDR_SZ + size;
    return header;
}

static uint64_t *send_header(struct fake_ring *ring, uint16_t cpu, uint64_t time, uint32_t pieces)
{
    struct record_sample sample = {
        {time, cpu, RECORD_SAMPLE, 0}, .piece_count = pieces, .word_size = 8};
    return append(ring, &sample, sizeof(sample));
}

static uint64_t *send_word(struct fake_ring *ring, uint16_t cpu, uint64_t time, uint64_t address,
                           uint64_t word)
{
    struct record_piece piece = {{time, cpu, RECORD_STACK_PIECE, sizeof(word)}, address};
    uint64_t record[sizeof(piece) / sizeof(word) + 1];
    memcpy(record, &piece, sizeof(piece));
    record[COUNT_OF(record) - 1] = word;
    return append(ring, record, sizeof(record));
}

static void pieces_of_two_cpus_stay_apart_and_holes_stay_holes(void **state)
{
    struct fixture *self = *state;
    struct fake_ring *ring = self->fakes;
    send_header(ring, 0, 10, 3);
    send_word(ring, 0, 10, 0x1000, 1);
    send_header(ring, 3, 10, 1);
    send_word(ring, 3, 10, 0x2000, 7);
    *send_header(ring, 4, 11, 1) |= BPF_RINGBUF_BUSY_BIT;
    send_word(ring, 0, 10, 0x1008, 2);
    send_word(ring, 0, 10, 0x3000, 3);
    assert_false(bpf_rings_deliver(&self->rings, 99, &self->sink));
    assert_int_equal(self->count, 2);
    assert_memory_equal(self->words, ((uint64_t[]){1, 2ULL << 32, 0, 3, 0, 0, 7, 0}), 64);
}

static void the_pieces_of_a_lost_sample_never_join_the_next(void **state)
{
    struct fixture *self = *state;
    struct fake_ring *ring = self->fakes;
    *send_header(ring, 0, 10, 1) |= BPF_RINGBUF_DISCARD_BIT;
    send_header(ring, 0, 20, 1);
    send_word(ring, 0, 10, 0x1000, 1);
    send_word(ring, 0, 20, 0x2000, 2);
    assert_true(bpf_rings_deliver(&self->rings, 99, &self->sink));
    assert_int_equal(self->count, 1);
    assert_memory_equal(self->words, ((uint64_t[]){0, 0, 2, 0}), 32);
    assert_int_equal(ring->consumer, ring->producer);
}

static void rings_merge_by_time_and_wait_for_a_record_that_is_being_written(void **state)
{
    struct fixture *self = *state;
    send_header(&self->fakes[0], 0, 10, 0);
    uint64_t *busy = send_header(&self->fakes[0], 1, 30, 0);
    send_header(&self->fakes[0], 0, 35, 0);
    send_header(&self->fakes[1], 8, 5, 0);
    send_header(&self->fakes[1], 8, 40, 0);
    send_header(&self->fakes[1], 8, 60, 0);
    *busy ^= BPF_RINGBUF_BUSY_BIT;
    assert_false(bpf_rings_deliver(&self->rings, 50, &self->sink));
    assert_int_equal(self->count, 2);
    *busy ^= BPF_RINGBUF_BUSY_BIT;
    assert_true(bpf_rings_deliver(&self->rings, 50, &self->sink));
    assert_memory_equal(self->times, ((uint64_t[]){5, 10, 30, 35, 40, 0}), 48);
}

static void a_loan_keeps_its_records_from_the_kernel(void **state)
{
    struct fixture *self = *state;
    struct fake_ring *ring = self->fakes;
    self->holds = true;
    send_header(ring, 0, 10, 1);
    uint64_t second = ring->producer;
    send_header(ring, 1, 11, 1);
    send_word(ring, 1, 11, 0x1000, 1);
    send_word(ring, 0, 10, 0x1000, 2);
    assert_true(bpf_rings_deliver(&self->rings, 99, &self->sink));
    assert_int_equal(ring->consumer, 0);
    self->loans[0]->is_held = false;
    bpf_rings_release(&self->rings);
    assert_in_range(ring->consumer, 0, second);
    self->loans[1]->is_held = false;
    bpf_rings_release(&self->rings);
    assert_int_equal(ring->consumer, ring->producer);
}

UNIT_TEST(thinning_keeps_the_weight_at_every_fill)
{
    for (uint64_t used = 0; used < RING_SIZE / 16 * 15; used += 1024) {
        uint32_t level = thinning_level(used, RING_SIZE);
        assert_int_equal(level > 0, used >= RING_SIZE / 2);
        assert_in_range(level, 0, THINNING_MAX_LEVEL);
        struct thinning_count count = {0};
        for (uint32_t random = 0; random < 1024; random++) {
            if (thinning_keeps(level, random))
                thinning_count_add(&count, level);
        }
        assert_int_equal(count.ticks, 1024);
    }
}

#define RING_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(pieces_of_two_cpus_stay_apart_and_holes_stay_holes),
        RING_TEST(the_pieces_of_a_lost_sample_never_join_the_next),
        RING_TEST(rings_merge_by_time_and_wait_for_a_record_that_is_being_written),
        RING_TEST(a_loan_keeps_its_records_from_the_kernel),
        cmocka_unit_test(thinning_keeps_the_weight_at_every_fill),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

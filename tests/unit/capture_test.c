/* The parts of the engines that need no kernel. */
#include "unit.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/bpf/reassembly.h"
#include "capture/bpf/records.h"
#include "capture/perf/descriptor_set.h"

static void send_word(struct reassembly *reassembly, uint32_t cpu, uint64_t time, uint64_t address,
                      uint64_t word)
{
    struct record_piece piece = {{time, cpu, RECORD_STACK_PIECE, sizeof(word)}, address};
    uint64_t record[sizeof(piece) / sizeof(word) + 1];
    memcpy(record, &piece, sizeof(piece));
    record[COUNT_OF(record) - 1] = word;
    assert_null(reassembly_add(reassembly, record, sizeof(record)));
}

/* Closes the sample, and reads its stack. Zero stands for a word that it lacks. */
static uint64_t read_word(struct reassembly *reassembly, uint32_t cpu, uint64_t time,
                          uint64_t address)
{
    struct record_sample sample = {.prefix = {time, cpu, RECORD_SAMPLE, 0}, .word_size = 8};
    const struct event *event = reassembly_add(reassembly, &sample, sizeof(sample));
    assert_non_null(event);
    uint64_t word = 0;
    event->stack.copy->memory.read(&event->stack.copy->memory, address, &word, sizeof(word));
    return word;
}

UNIT_TEST(pieces_of_two_cpus_stay_apart_and_holes_stay_holes)
{
    struct reassembly reassembly = {0};
    send_word(&reassembly, 0, 10, 0x1000, 1);
    send_word(&reassembly, 3, 11, 0x1008, 7);
    send_word(&reassembly, 0, 10, 0x1008, 2);
    send_word(&reassembly, 0, 10, 0x3000, 3);
    assert_int_equal(read_word(&reassembly, 0, 10, 0x1008), 2);
    assert_int_equal(read_word(&reassembly, 0, 10, 0x1004), 2ULL << 32);
    assert_int_equal(read_word(&reassembly, 0, 10, 0x2000), 0);
    assert_int_equal(read_word(&reassembly, 0, 10, 0x3000), 3);
    assert_int_equal(read_word(&reassembly, 3, 11, 0x1008), 7);
    reassembly_deinit(&reassembly);
}

UNIT_TEST(the_pieces_of_a_lost_sample_never_join_the_next)
{
    struct reassembly reassembly = {0};
    send_word(&reassembly, 0, 10, 0x1000, 1);
    send_word(&reassembly, 0, 20, 0x2000, 2);
    assert_int_equal(read_word(&reassembly, 0, 20, 0x1000), 0);
    assert_int_equal(read_word(&reassembly, 0, 20, 0x2000), 2);
    reassembly_deinit(&reassembly);
}

UNIT_TEST(a_set_keeps_more_descriptors_open_than_the_limit)
{
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, before.rlim_max}), 0);
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    struct descriptor_set set = {0};
    descriptor_set_add(&set, ends[1]);
    for (int count = 0; count < 500; count++) {
        int fd = open("/dev/null", O_RDONLY);
        assert_true(fd >= 0);
        descriptor_set_add(&set, fd);
    }
    /* A pipe hangs up when its last writer closes. */
    struct pollfd reader = {.fd = ends[0]};
    assert_int_equal(poll(&reader, 1, 0), 0);
    descriptor_set_deinit(&set);
    assert_int_equal(poll(&reader, 1, 10000), 1);
    close(ends[0]);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &before), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pieces_of_two_cpus_stay_apart_and_holes_stay_holes),
        cmocka_unit_test(the_pieces_of_a_lost_sample_never_join_the_next),
        cmocka_unit_test(a_set_keeps_more_descriptors_open_than_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* How waits are stored, and how the bpf engine's files and calls are read. */
#include <arpa/inet.h>
#include <linux/futex.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "capture/linux/file_names.h"
#include "recording_fixture.h"

UNIT_TEST(a_wait_returns_with_all_its_fields)
{
    struct draft draft;
    draft_begin_with_process(&draft);
    uint32_t node =
        recording_writer_add_stack(draft.writer, &(struct frame){.module = 1}, 1, NULL).node;
    struct sample written = {
        .weight = 1500000,
        .thread = 1,
        .kind = SAMPLE_WAIT,
        .wait = {WAIT_DISK, WAIT_UNFINISHED, 0, 0x7000, 512, "/var/lib/shop/journal",
                 .device = "vda1"},
        .waker = {1, node, STACK_CUT_UNREADABLE},
        .variable = node,
    };
    recording_writer_add_sample(draft.writer, &written);
    written.wait = (struct wait){.length = written.weight};
    recording_writer_add_sample(draft.writer, &written);
    draft_flush(&draft, SECOND, true);

    struct reading reading;
    read_whole(draft.bytes, draft.size, &reading);
    const struct sample *read = reading.samples.items;
    assert_memory_equal(&read->wait,
                        (&(struct wait){WAIT_DISK, WAIT_UNFINISHED, 0, 0x7000, .bytes = 512}),
                        offsetof(struct wait, object));
    assert_string_equal(read->wait.object, "/var/lib/shop/journal");
    assert_string_equal(read->wait.device, "vda1");
    assert_memory_equal(&read->waker, &written.waker, sizeof(written.waker));
    assert_int_equal(read->variable, node);
    assert_memory_equal(&read[1].wait, &written.wait, sizeof(written.wait));
    reading_deinit(&reading);
    draft_deinit(&draft);
}

UNIT_TEST(a_wait_that_refers_to_nothing_is_damage)
{
    const struct sample wrong[] = {{.waker.thread = 2}, {.waker.stack = 1}, {.variable = 1}};
    for (size_t index = 0; index < COUNT_OF(wrong); index++) {
        struct draft draft;
        draft_begin_with_process(&draft);
        struct sample sample = wrong[index];
        sample.thread = 1;
        sample.kind = SAMPLE_WAIT;
        recording_writer_add_sample(draft.writer, &sample);
        draft_flush(&draft, SECOND, true);
        struct reading reading;
        assert_no_error(read_bytes(draft.bytes, draft.size, &reading));
        assert_non_null(reading.recording.damage);
        assert_int_equal(reading.samples.count, 0);
        reading_deinit(&reading);
        draft_deinit(&draft);
    }
}

static void assert_spelling(struct record_file file, const char *expected)
{
    struct file_names names = {0};
    assert_string_equal(file_names_format(&names, &file).name, expected);
    file_names_deinit(&names);
}

#define PATH(text) \
    .path = text, .path_size = sizeof(text) /* NOLINT(bugprone-macro-parentheses) \
                                             */

UNIT_TEST(files_and_peers_are_spelled_as_people_know_them)
{
    assert_spelling((struct record_file){S_IFREG, .reaches_root = true, PATH("log\0var")},
                    "/var/log");
    assert_spelling((struct record_file){S_IFREG, PATH("b\0a")}, ".../a/b");
    assert_spelling((struct record_file){S_IFDIR, .reaches_root = true}, "/");
    assert_spelling((struct record_file){S_IFIFO, .inode = 7, PATH("")}, "pipe:[7]");
    assert_spelling((struct record_file){S_IFSOCK, .family = AF_UNIX, PATH("\0bus")}, "unix:@bus");
    assert_spelling((struct record_file){S_IFSOCK, .family = AF_INET, .own_port = 80}, "*:80");
    struct record_file peer = {S_IFSOCK, .family = AF_INET6, .peer_port = htons(443)};
    inet_pton(AF_INET6, "2001:db8::1", peer.peer);
    assert_spelling(peer, "[2001:db8::1]:443");
    inet_pton(AF_INET6, "::ffff:192.0.2.1", peer.peer);
    assert_spelling(peer, "192.0.2.1:443");
}

static enum wait_kind kind_of(long number, uint64_t second, uint64_t third, mode_t mode)
{
    struct wait_call call = {number, {3, second, third}, .word_size = 8};
    return wait_call_classify(&call, &(struct wait_file){mode, .name = "name"}).kind;
}

UNIT_TEST(a_file_counts_only_for_calls_that_take_one)
{
    assert_int_equal(kind_of(SYS_read, 0, 0, S_IFREG), WAIT_DISK);
    assert_int_equal(kind_of(SYS_recvfrom, 0, 0, S_IFSOCK), WAIT_NETWORK);
    assert_int_equal(kind_of(SYS_write, 0, 0, S_IFIFO), WAIT_PIPE);
    assert_int_equal(kind_of(SYS_flock, 0, 0, S_IFREG), WAIT_LOCK);
    assert_int_equal(kind_of(SYS_poll, 1, 0, S_IFSOCK), WAIT_NETWORK);
    assert_int_equal(kind_of(SYS_poll, 2, 0, S_IFSOCK), WAIT_POLL);
    assert_int_equal(kind_of(SYS_clock_nanosleep, 0, 0, S_IFSOCK), WAIT_SLEEP);
    assert_int_equal(kind_of(SYS_futex, FUTEX_WAIT_PRIVATE, 2, S_IFREG), WAIT_LOCK);
    assert_int_equal(kind_of(SYS_futex, FUTEX_WAIT_BITSET_PRIVATE, 2, S_IFREG), WAIT_CONDITION);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wait_returns_with_all_its_fields),
        cmocka_unit_test(a_wait_that_refers_to_nothing_is_damage),
        cmocka_unit_test(files_and_peers_are_spelled_as_people_know_them),
        cmocka_unit_test(a_file_counts_only_for_calls_that_take_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

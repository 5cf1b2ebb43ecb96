/* The time that goes with counted calls, where a mark follows more samples than are kept apart. */
#include "analysis/calls/call_times.h"
#include "recording_fixture.h"

enum {
    SAMPLES = 100, /* one each second, from 0 */
    WINDOW = 8,
};

/* Counting begins at 20 s and is dropped at 50 s. Each mark is written that many samples late. */
static int write_recording(unsigned lag)
{
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin_as(&draft, "calls");
    recording_writer_add_module(draft.writer, &(struct module){.path = "/usr/bin/shop"});
    recording_writer_add_thread(draft.writer, &(struct thread){812, 815, "worker", "shop"});
    uint32_t stack =
        recording_writer_add_stack(draft.writer, &(struct frame){0x1000, .module = 1}, 1, NULL)
            .node;
    for (unsigned second = 0; second < SAMPLES; second++) {
        struct sample sample = {second * SECOND, MILLISECOND, 1, stack, .kind = SAMPLE_CPU};
        recording_writer_add_sample(draft.writer, &sample);
        if (second != 20 + lag && second != 50 + lag)
            continue;
        struct sample mark = {(second - lag) * SECOND, 0, 1, stack, .kind = SAMPLE_CALL};
        mark.flags = second == 20 + lag ? CALL_BEGINS : CALL_DROPPED;
        recording_writer_add_sample(draft.writer, &mark);
    }
    recording_writer_add_sample(draft.writer,
                                &(struct sample){30 * SECOND, 5, 1, stack, .kind = SAMPLE_CALL});
    draft_flush(&draft, SAMPLES * SECOND, true);
    int fd = memfd_create("recording", MFD_CLOEXEC);
    assert_int_equal(write(fd, draft.bytes, draft.size), draft.size);
    return fd;
}

static uint64_t time_while_counted(unsigned lag)
{
    AUTO_CLOSE int fd = write_recording(lag);
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", fd);
    CLEANUP(recording_set_deinit) struct recording_set set = {0};
    array_push(&set.paths, path);
    struct filter filter = {0};
    CLEANUP(sample_table_deinit) struct sample_table table = {0};
    CLEANUP(call_timer_deinit) struct call_timer timer;
    call_timer_init(&timer, &table, WINDOW);
    struct row_sink *sink = &timer.sink;
    assert_no_error(
        sample_table_read(&table, &(struct table_request){&set, &filter, metric_declarations, "cpu",
                                                          .sinks = {&sink, 1, 1}}));
    assert_in_range(timer.recent.count, WINDOW, 2 * WINDOW);

    CLEANUP(profile_deinit) struct profile profile;
    assert_no_error(
        profile_init(&profile, &table, &filter, SELECT_ANY_METRIC, &(struct log){log_ignore}));
    CLEANUP(call_counts_deinit) struct call_counts counts;
    call_counts_init(&counts, &profile);
    AUTO_FREE uint64_t *times = call_timer_finish(&timer, &profile, &counts);
    return times[FUNCTION_LABEL_COUNT];
}

UNIT_TEST(a_mark_within_the_window_gives_the_exact_time)
{
    for (unsigned lag = 0; lag < WINDOW; lag++)
        assert_int_equal(time_while_counted(lag), 30 * MILLISECOND);
}

UNIT_TEST(a_later_mark_gives_no_time_and_never_a_wrong_one)
{
    for (unsigned lag = WINDOW; lag < 2 * WINDOW; lag++) {
        uint64_t time = time_while_counted(lag);
        assert_int_equal(time, time ? 30 * MILLISECOND : 0);
    }
    assert_int_equal(time_while_counted(2 * WINDOW), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mark_within_the_window_gives_the_exact_time),
        cmocka_unit_test(a_later_mark_gives_no_time_and_never_a_wrong_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

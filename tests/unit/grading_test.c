#include "doctor/grading.h"
#include "recording_fixture.h"

static enum check_status verdict_on_time(uint64_t weight, uint64_t stolen)
{
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin_with_process(&draft);
    recording_writer_add_sample(draft.writer, &(struct sample){.thread = 1, .weight = weight});
    struct run_progress progress = {
        2 * SECOND, .steal_throttle = {"KVM", .knows_stolen = true, stolen, .wanted = 2 * SECOND}};
    draft_write_progress(&draft, progress, true);
    AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
    assert_int_equal(write(fd, draft.bytes, draft.size), draft.size);
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", fd);
    CLEANUP(checks_deinit) struct checks checks = {0};
    assert_no_error(grading_run(path, (struct grading_plan){.threads = 1}, &checks));
    assert_string_equal(checks.list.items[0].subject, "time");
    return checks.list.items[0].status;
}

UNIT_TEST(stolen_time_excuses_only_that_much_more)
{
    assert_int_equal(verdict_on_time(1500 * MILLISECOND, 0), CHECK_FAILED);
    assert_int_equal(verdict_on_time(1500 * MILLISECOND, 500 * MILLISECOND), CHECK_PASSED);
    assert_int_equal(verdict_on_time(1900 * MILLISECOND, 500 * MILLISECOND), CHECK_FAILED);
    assert_int_equal(verdict_on_time(700 * MILLISECOND, 500 * MILLISECOND), CHECK_FAILED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(stolen_time_excuses_only_that_much_more)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

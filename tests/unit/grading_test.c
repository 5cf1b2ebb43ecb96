#include "doctor/grading.h"
#include "recording_fixture.h"

static enum finding_verdict verdict_on_time(uint64_t weight, uint64_t stolen)
{
    CLEANUP(draft_deinit) struct draft draft;
    draft_begin_with_process(&draft);
    recording_writer_add_sample(draft.writer, &(struct sample){.thread = 1, .weight = weight});
    struct run_progress progress = {
        2 * SECOND, .share = {"KVM", .knows_stolen = true, stolen, .wanted = 2 * SECOND}};
    draft_write_progress(&draft, progress, true);
    AUTO_CLOSE int fd = memfd_create("recording", MFD_CLOEXEC);
    assert_int_equal(write(fd, draft.bytes, draft.size), draft.size);
    AUTO_FREE char *path = heap_format("/proc/self/fd/%d", fd);
    CLEANUP(findings_deinit) struct findings findings = {0};
    assert_no_error(grading_run(path, (struct grading_plan){.threads = 1}, &findings));
    assert_string_equal(findings.list.items[0].subject, "time");
    return findings.list.items[0].verdict;
}

UNIT_TEST(stolen_time_excuses_only_that_much_more)
{
    assert_int_equal(verdict_on_time(1500 * MILLISECOND, 0), FINDING_BAD);
    assert_int_equal(verdict_on_time(1500 * MILLISECOND, 500 * MILLISECOND), FINDING_GOOD);
    assert_int_equal(verdict_on_time(1900 * MILLISECOND, 500 * MILLISECOND), FINDING_BAD);
    assert_int_equal(verdict_on_time(700 * MILLISECOND, 500 * MILLISECOND), FINDING_BAD);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(stolen_time_excuses_only_that_much_more)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

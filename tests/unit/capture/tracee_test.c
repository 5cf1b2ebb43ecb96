/* What the ptrace engine remembers of a process. */
#include <unistd.h>

#include "../unit.h"
#include "capture/ptrace/tracee.h"
#include "os/os.h"

/* Otherwise it would drop the new program's samples for a second, whenever it lost the CPU. */
UNIT_TEST(an_exec_ends_the_time_in_which_libraries_may_be_unloaded)
{
    struct tracee *process = tracee_create((uint32_t)getpid(), false);
    struct buffer outbox = {0};
    process->unloads_until = UINT64_MAX;
    assert_true(tracee_refresh(process, false, &outbox));
    assert_int_equal(process->unloads_until, UINT64_MAX);
    process->status.stack_base++;
    assert_true(tracee_refresh(process, false, &outbox));
    assert_int_equal(process->unloads_until, 0);
    buffer_deinit(&outbox);
    tracee_destroy(process);
}

/* As under a quota. Our own thread stands in, and has run for next to no time. */
UNIT_TEST(a_thread_that_gets_no_cpu_to_stop_on_is_not_charged_for_that)
{
    uint32_t pid = (uint32_t)getpid();
    struct tracee *process = tracee_create(pid, false);
    struct buffer outbox = {0};
    assert_true(tracee_refresh(process, true, &outbox));
    struct report sample = {REPORT_SAMPLE, .pid = pid, .tid = pid, .weight = MILLISECOND,
                            .period = MILLISECOND};
    tracee_weigh(process, &sample);
    process->threads.items[0].recently_ran = 1e3 * SECOND;
    sample.weight = sample.stopped_time = 10 * SECOND + MILLISECOND;
    sample.queued = 10 * SECOND;
    tracee_weigh(process, &sample);
    assert_in_range(sample.weight, 1, SECOND);
    assert_in_range(sample.stopped_time, 0, SECOND);
    assert_in_range(sample.queued, 9 * SECOND, 11 * SECOND);
    buffer_deinit(&outbox);
    tracee_destroy(process);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exec_ends_the_time_in_which_libraries_may_be_unloaded),
        cmocka_unit_test(a_thread_that_gets_no_cpu_to_stop_on_is_not_charged_for_that),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

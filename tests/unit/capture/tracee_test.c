/* What the ptrace engine remembers of a process. */
#include <unistd.h>

#include "../unit.h"
#include "capture/ptrace/tracee.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_exec_ends_the_time_in_which_libraries_may_be_unloaded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

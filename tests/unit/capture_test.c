/* The parts of the engines that need no kernel. */
#include "unit.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "capture/perf/descriptor_set.h"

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
        cmocka_unit_test(a_set_keeps_more_descriptors_open_than_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

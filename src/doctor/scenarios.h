/* The parts of the self-test that follow an engine's basic trial. Each checks one thing that only
 * the real system can confirm. Each OS lists its own. */
#pragma once

#include "doctor/self_test.h"

struct scenario {
    const char *name; /* one word, for --only */
    const char *engine;
    const char *title;
    uint64_t time; /* the most that it should take */
    /* As self_test_run. */
    struct error *(*run)(const struct scenario *scenario, const struct engine *engine,
                         struct self_test *test);
};

const struct scenario *scenarios_list(size_t *count);

/* The workloads that scenarios start, as SELF_TEST_COMMAND SELF_TEST_WORK_FLAG NAME [ARGUMENT]. */
MUST_CHECK struct error *scenarios_run_work(const char *name, const char *argument);

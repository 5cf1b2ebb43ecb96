/* Tests one engine: runs this program again as the known work, records it as any command would be,
 * and grades the recording. */
#pragma once

#include "doctor/trial.h"

/* With these two arguments, the program must run the known work. */
#define SELF_TEST_COMMAND "doctor"
#define SELF_TEST_WORK_FLAG "--run-known-work"

enum self_test_outcome {
    SELF_TEST_PASSED,
    SELF_TEST_FAILED,      /* the engine started, and then broke or gave wrong results */
    SELF_TEST_UNAVAILABLE, /* it did not start, so `record` would pass it over */
    SELF_TEST_OUTCOME_COUNT,
};

struct self_test {
    enum self_test_outcome outcome;
    struct checks checks;
    struct error *error; /* why there was nothing to grade, or NULL */
};

/* Initialises `test`, which needs self_test_deinit even after an error. An error says nothing of
 * the engine. No other thread may be running. */
MUST_CHECK struct error *self_test_run(const struct engine *engine, struct self_test *test);
void self_test_deinit(struct self_test *test);

/* The steps of that, for other workloads. */
struct collect_options self_test_options(const struct engine *engine);

/* Initialises `trial` and `test`. If the test then has an error, it is over. */
MUST_CHECK struct error *self_test_record(const struct target_request *request,
                                          struct collect_options options, struct trial *trial,
                                          struct self_test *test);

/* Sets the outcome from the error and the checks. */
void self_test_conclude(struct self_test *test);

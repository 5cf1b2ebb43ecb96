#include "doctor/self_test.h"

#include "doctor/grading.h"
#include "os/os.h"

#define MAX_TEST_TIME (60 * SECOND)

enum {
    MAX_FRAMES = 256,
    MAX_STACK = 1 << 20,
};

struct collect_options self_test_options(const struct engine *engine)
{
    return (struct collect_options){
        .engine = engine,
        .period = SECOND / engine->default_rate,
        .duration = MAX_TEST_TIME,
        .limits = {MAX_FRAMES, MAX_STACK},
    };
}

struct error *self_test_record(const struct target_request *request, struct collect_options options,
                               struct trial *trial, struct self_test *test)
{
    *test = (struct self_test){0};
    TRY(trial_run(request, options, trial));
    *test = (struct self_test){trial->has_started ? SELF_TEST_FAILED : SELF_TEST_UNAVAILABLE,
                               trial->warnings, trial->error};
    trial->warnings = (struct checks){0};
    trial->error = NULL;
    return trial->was_interrupted ? error_new("the test was interrupted") : NULL;
}

void self_test_conclude(struct self_test *test)
{
    bool is_bad = test->error || checks_have_failure(&test->checks);
    test->outcome = is_bad ? SELF_TEST_FAILED : SELF_TEST_PASSED;
}

struct error *self_test_run(const struct engine *engine, struct self_test *test)
{
    AUTO_FREE char *program = os_program_path();
    char *command[] = {program, SELF_TEST_COMMAND, SELF_TEST_WORK_FLAG, NULL};
    CLEANUP(trial_deinit) struct trial trial;
    TRY(self_test_record(&(struct target_request){.kind = TARGET_COMMAND, .command = command},
                         self_test_options(engine), &trial, test));
    if (test->error)
        return NULL;
    test->error = grading_run(trial.path, (struct grading_plan){.threads = 1}, &test->checks);
    self_test_conclude(test);
    return NULL;
}

void self_test_deinit(struct self_test *test)
{
    checks_deinit(&test->checks);
    error_free(test->error);
}

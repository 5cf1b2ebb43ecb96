#include "doctor/scenarios.h"

#include <inttypes.h>

#include "doctor/grading.h"
#include "doctor/windows/builtin_workloads.h"
#include "doctor/windows/graders.h"
#include "doctor/windows/idle_load.h"
#include "doctor/windows/machine_checks.h"

#define RECORDING_TIME (1500 * MILLISECOND)
#define NAMING_MARGIN SECOND

#define POWERSHELL "WindowsPowerShell\\v1.0\\powershell.exe"
/* It needs no compiler, and runs in PowerShell 2 and in constrained language mode. The expression's
 * loop makes no call: in 32-bit code, a callee without a frame would hide it from ETW's walk. */
#define REGEX_SCRIPT \
    ("$r = New-Object regex '^a*', 'Compiled'; $s = 'a' * 4000000; [void]$r.IsMatch($s); " \
     "'ready'; while ($true) { [void]$r.IsMatch($s) }")

struct attachment {
    const char *system_program; /* from System32; NULL for this program */
    char *const *arguments;
    enum analysis analysis;
    grader *grade;
};

/* The recording is removed, so a failure's report gets its log. The warnings are there already. */
static void conclude(const char *path, struct self_test *test)
{
    self_test_conclude(test);
    if (test->outcome == SELF_TEST_PASSED)
        return;
    CLEANUP(recording_deinit) struct recording recording;
    error_free(recording_read(path, NULL, &recording));
    array_each (entry, &recording.log) {
        if (entry->level == LOG_LEVEL_INFO)
            checks_add(&test->checks, CHECK_NOTE, "log", "%s", entry->message);
    }
}

static struct error *attach(const struct scenario *scenario, const struct engine *engine,
                            struct attachment attachment, struct self_test *test)
{
    *test = (struct self_test){.outcome = SELF_TEST_UNAVAILABLE};
    struct collect_options options = self_test_options(engine);
    options.duration = RECORDING_TIME;
    options.analysis = attachment.analysis;
    options.search.deadline = os_monotonic_time() + scenario->time - NAMING_MARGIN;
    AUTO_FREE char *given =
        attachment.system_program ? api_system_path(attachment.system_program) : os_program_path();
    AUTO_FREE char *program = api_full_path(given);
    CLEANUP(workload_deinit) struct workload workload;
    test->error = workload_start(program, attachment.arguments, &workload);
    if (test->error)
        return NULL;
    struct target_request request = {TARGET_PIDS, .pids = {&workload.pid, 1, 1}};
    CLEANUP(trial_deinit) struct trial trial;
    TRY(self_test_record(&request, options, &trial, test));
    if (test->error)
        return NULL;
    CLEANUP(trial_samples_deinit) struct trial_samples samples;
    test->error = trial_samples_read(trial.path, &samples);
    if (!test->error)
        attachment.grade(&samples, &workload, &test->checks);
    conclude(trial.path, test);
    return NULL;
}

static struct error *run_x86(const struct scenario *scenario, const struct engine *engine,
                             struct self_test *test)
{
    char *arguments[] = {"/d", "/q", "/c", "echo ready& for /l %i in (1,1,2000000000) do rem",
                         NULL};
    return attach(scenario, engine,
                  (struct attachment){"..\\SysWOW64\\cmd.exe", arguments, .grade = grade_x86},
                  test);
}

static struct error *run_powershell(const struct scenario *scenario, const struct engine *engine,
                                    const char *program, struct self_test *test)
{
    char *arguments[] = {"-NoProfile", "-NonInteractive", "-Command", REGEX_SCRIPT, NULL};
    return attach(scenario, engine,
                  (struct attachment){program, arguments, .grade = grade_framework}, test);
}

static struct error *run_framework(const struct scenario *scenario, const struct engine *engine,
                                   struct self_test *test)
{
    return run_powershell(scenario, engine, POWERSHELL, test);
}

static struct error *run_x86_framework(const struct scenario *scenario, const struct engine *engine,
                                       struct self_test *test)
{
    return run_powershell(scenario, engine, "..\\SysWOW64\\" POWERSHELL, test);
}

static struct error *run_own(const struct scenario *scenario, const struct engine *engine,
                             char *work, enum analysis analysis, grader *grade,
                             struct self_test *test)
{
    char *arguments[] = {SELF_TEST_COMMAND, SELF_TEST_WORK_FLAG, work, NULL};
    return attach(scenario, engine, (struct attachment){NULL, arguments, analysis, grade}, test);
}

static struct error *run_driver(const struct scenario *scenario, const struct engine *engine,
                                struct self_test *test)
{
    return run_own(scenario, engine, WORK_DRIVER, ANALYSIS_HOTSPOTS, grade_driver, test);
}

static struct error *run_switches(const struct scenario *scenario, const struct engine *engine,
                                  struct self_test *test)
{
    return run_own(scenario, engine, WORK_WAITS, ANALYSIS_WAITS, grade_switches, test);
}

static struct error *run_lock(const struct scenario *scenario, const struct engine *engine,
                              struct self_test *test)
{
    return run_own(scenario, engine, WORK_WAITS, ANALYSIS_WAITS, grade_lock, test);
}

static void grade_order(const struct event_order *order, struct checks *checks)
{
    checks_add(checks, check_passes_if(!order->late), "order",
               "of %" PRIu64 " events, %" PRIu64 " came out of order, by up to %.3f s, and "
               "%" PRIu64 " too late",
               order->events, order->unordered, (double)order->max_lag / SECOND, order->late);
}

static struct error *run_crowd(const struct scenario *scenario, const struct engine *engine,
                               enum analysis analysis, struct self_test *test)
{
    AUTO_FREE char *program = os_program_path();
    char *command[] = {program, SELF_TEST_COMMAND, SELF_TEST_WORK_FLAG, WORK_CROWD, NULL};
    struct collect_options options = self_test_options(engine);
    options.duration = scenario->time;
    options.analysis = analysis;
    CLEANUP(trial_deinit) struct trial trial;
    TRY(self_test_record(&(struct target_request){TARGET_COMMAND, .command = command}, options,
                         &trial, test));
    if (test->error)
        return NULL;
    struct grading_plan plan = {builtin_crowd_size(), .checks_rate = true};
    test->error = grading_run(trial.path, plan, &test->checks);
    if (trial.order.events)
        grade_order(&trial.order, &test->checks);
    conclude(trial.path, test);
    return NULL;
}

static struct error *run_saturated(const struct scenario *scenario, const struct engine *engine,
                                   struct self_test *test)
{
    /* As on a server at 100% CPU, the sampler is to find no idle CPU to run on. */
    CLEANUP(idle_load_stop) struct idle_load load;
    idle_load_start(&load, api_cpu_count() - MIN(api_cpu_count(), MAX_CROWDED_CPUS));
    return run_crowd(scenario, engine, ANALYSIS_HOTSPOTS, test);
}

/* The analysis of waits has the most events. */
static struct error *run_order(const struct scenario *scenario, const struct engine *engine,
                               struct self_test *test)
{
    return run_crowd(scenario, engine, ANALYSIS_WAITS, test);
}

/* The slowest come last, and are the first to be left out on a slow machine. */
const struct scenario *scenarios_list(size_t *count)
{
    static const struct scenario scenarios[] = {
        {"processes", "etw", "processes that are never read", 0, check_barriers},
        {"x86", "etw", "32-bit code", 5 * SECOND, run_x86},
        {"x86", "suspend", "32-bit code", 3 * SECOND, run_x86},
        {"driver", "etw", "kernel and drivers", 5 * SECOND, run_driver},
        {"waits", "etw", "switches, wakers and disks", 5 * SECOND, run_switches},
        {"waits", "suspend", "locks", 3 * SECOND, run_lock},
        {"saturated", "suspend", "more busy threads than CPUs", 10 * SECOND, run_saturated},
        {"order", "etw", "the order of events on busy CPUs", 10 * SECOND, run_order},
        {"kill", "etw", "a killed stackout", 6 * SECOND, check_cleanup},
        {"kill", "suspend", "a killed stackout", 6 * SECOND, check_resumption},
        {"framework", "etw", "64-bit .NET Framework", 10 * SECOND, run_framework},
        {"framework", "etw", "32-bit .NET Framework", 10 * SECOND, run_x86_framework},
        {"framework", "suspend", "64-bit .NET Framework", 8 * SECOND, run_framework},
    };
    *count = COUNT_OF(scenarios);
    return scenarios;
}

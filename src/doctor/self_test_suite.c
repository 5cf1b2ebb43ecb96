#include "doctor/self_test_suite.h"

#include <string.h>

#include "arch/hypervisor.h"
#include "base/text.h"
#include "doctor/scenarios.h"
#include "os/os.h"

#define BASIC_PART "basic"
#define TIME_LIMIT (58 * SECOND)

struct plan {
    const struct engine *engines;
    size_t engine_count;
    const struct scenario *scenarios;
    size_t scenario_count;
    const char *part; /* or NULL for all */
    uint64_t start;
    self_test_output *output;
    /* Of the basic trials: */
    const char *first[SELF_TEST_OUTCOME_COUNT]; /* the best engine with each outcome */
    unsigned unavailable;                       /* a bit for each engine */
    /* Of the scenarios: */
    unsigned outcomes[SELF_TEST_OUTCOME_COUNT];
};

static void write_test(const struct plan *plan, const char *title, const struct self_test *test)
{
    static const char *const outcomes[SELF_TEST_OUTCOME_COUNT] = {
        [SELF_TEST_PASSED] = "passed",
        [SELF_TEST_FAILED] = "FAILED",
        [SELF_TEST_UNAVAILABLE] = "unavailable",
    };
    static const char *const labels[] = {
        [CHECK_PASSED] = "ok", [CHECK_FAILED] = "wrong", [CHECK_NOTE] = ""};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_format(&text, "%s: %s\n", title, outcomes[test->outcome]);
    array_each (check, &test->checks.list) {
        buffer_format(&text, "  %-5s  %-7s  ", labels[check->status], check->subject);
        text_append_visible(&text, check->text);
        buffer_append_byte(&text, '\n');
    }
    /* Where the engine did not start, the headline says no more than that. */
    size_t first = test->outcome == SELF_TEST_UNAVAILABLE && test->error->lines.count > 1;
    for (size_t index = first; test->error && index < test->error->lines.count; index++) {
        buffer_append_text(&text, "  ");
        text_append_visible(&text, test->error->lines.items[index]);
        buffer_append_byte(&text, '\n');
    }
    plan->output(buffer_string(&text));
}

static void write_line(const struct plan *plan, char *line)
{
    plan->output(line);
    free(line);
}

static bool wants(const struct plan *plan, const char *part)
{
    return !plan->part || strcmp(plan->part, part) == 0;
}

static struct error *check_part(const struct plan *plan)
{
    CLEANUP(buffer_deinit) struct buffer known = {0};
    buffer_append_text(&known, BASIC_PART);
    bool is_known = wants(plan, BASIC_PART);
    for (size_t index = 0; index < plan->scenario_count; index++) {
        const char *name = plan->scenarios[index].name;
        is_known |= wants(plan, name);
        if (!index || strcmp(name, plan->scenarios[index - 1].name) != 0)
            buffer_format(&known, ", %s", name);
    }
    return is_known ? NULL
                    : error_usage("the self-test has no part '%s'; it has %s", plan->part,
                                  buffer_string(&known));
}

static struct error *run_basics(struct plan *plan)
{
    for (const struct engine *engine = plan->engines; engine < plan->engines + plan->engine_count;
         engine++) {
        CLEANUP(self_test_deinit) struct self_test test;
        TRY(self_test_run(engine, &test));
        write_test(plan, engine->name, &test);
        if (test.outcome != SELF_TEST_PASSED || plan->engine_count == 1 || !engine->risk)
            plan->first[test.outcome] = plan->first[test.outcome] ?: engine->name;
        if (test.outcome == SELF_TEST_UNAVAILABLE)
            plan->unavailable |= 1U << (engine - plan->engines);
    }
    return NULL;
}

/* NULL if it was not chosen, or does not work. */
static const struct engine *engine_of(const struct plan *plan, const struct scenario *scenario)
{
    for (size_t index = 0; index < plan->engine_count; index++) {
        if (strcmp(plan->engines[index].name, scenario->engine) == 0)
            return plan->unavailable & 1U << index ? NULL : &plan->engines[index];
    }
    return NULL;
}

static struct error *run_scenario(struct plan *plan, const struct scenario *scenario)
{
    const struct engine *engine = engine_of(plan, scenario);
    if (!engine || !wants(plan, scenario->name))
        return NULL;
    AUTO_FREE char *title = heap_format("%s, %s", engine->name, scenario->title);
    CLEANUP(self_test_deinit) struct self_test test = {.outcome = SELF_TEST_UNAVAILABLE};
    if (os_monotonic_time() - plan->start + scenario->time > TIME_LIMIT)
        test.error = error_new(
            "no time is left; run it with: stackout doctor --self-test --only %s", scenario->name);
    else
        TRY(scenario->run(scenario, engine, &test));
    write_test(plan, title, &test);
    plan->outcomes[test.outcome]++;
    return NULL;
}

/* A report that is pasted elsewhere must say where it ran. It names neither host nor account. */
static void write_machine(const struct plan *plan)
{
    AUTO_FREE char *system = os_description();
    struct hypervisor hypervisor = hypervisor_identify();
    write_line(plan, heap_format("stackout " STACKOUT_VERSION " on %s; hypervisor: %s\n", system,
                                 *hypervisor.name ? hypervisor.name : "none"));
}

static struct error *conclude(const struct plan *plan, const struct engine *only)
{
    const char *passed = plan->first[SELF_TEST_PASSED];
    const char *failed = plan->first[SELF_TEST_FAILED];
    if (failed) {
        struct error *error = error_new("the %s engine failed its test", failed);
        return passed ? error_add(error, "record with --engine %s", passed) : error;
    }
    if (plan->outcomes[SELF_TEST_FAILED])
        return error_add(
            error_new("the self-test found wrong results"),
            "recordings of that kind cannot be trusted here; please send us the report");
    if (passed || plan->outcomes[SELF_TEST_PASSED])
        return NULL;
    return wants(plan, BASIC_PART) ? doctor_no_engine(only)
                                   : error_new("that part of the self-test cannot run here");
}

struct error *doctor_self_test(const struct engine *only, const char *part,
                               self_test_output *output)
{
    struct plan plan = {
        .output = output, .engine_count = 1, .part = part, .start = os_monotonic_time()};
    plan.engines = only ? only : source_engines(&plan.engine_count);
    plan.scenarios = scenarios_list(&plan.scenario_count);
    TRY(check_part(&plan));
    if (plan.scenario_count)
        write_machine(&plan);
    if (wants(&plan, BASIC_PART))
        TRY(run_basics(&plan));
    for (size_t index = 0; index < plan.scenario_count; index++)
        TRY(run_scenario(&plan, &plan.scenarios[index]));
    if (plan.scenario_count)
        write_line(&plan, heap_format("It took %.0f s.\n",
                                      (double)(os_monotonic_time() - plan.start) / SECOND));
    return conclude(&plan, only);
}

struct error *doctor_no_engine(const struct engine *only)
{
    return only ? error_new("the %s engine does not work here", only->name)
                : error_new("no safe engine works here");
}

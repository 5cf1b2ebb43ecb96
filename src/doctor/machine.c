#include "doctor/machine.h"

#include "arch/hypervisor.h"
#include "doctor/self_test.h"

static void add_engine(struct checks *checks, const struct engine *engine,
                       const struct self_test *test)
{
    const char *name = engine->name;
    if (test->error) {
        /* The headline would name the workload, and say no more than the status. */
        checks_add_error(checks, name, test->error, test->error->lines.count > 1);
        return;
    }
    array_each (check, &test->checks.list) {
        if (check->status != CHECK_FAILED)
            continue;
        checks_add(checks, CHECK_FAILED, name, "it records a known workload wrongly: %s",
                   check->text);
        checks_add_remedy(checks, "choose another with --engine; doctor --self-test has details");
        return;
    }
    checks_add(checks, CHECK_PASSED, name, "the engine records a known workload correctly%s%s",
               engine->risk ? ", but is used only with --engine: " : "", engine->risk ?: "");
}

struct error *doctor_check_machine(const struct engine *only, struct checks *checks,
                                   const struct engine **best)
{
    machine_check_settings(checks);
    struct hypervisor hypervisor = hypervisor_identify();
    checks_add(checks, CHECK_NOTE, "hypervisor", "%s", *hypervisor.name ? hypervisor.name : "none");
    size_t count = 1;
    const struct engine *engines = only ? only : source_engines(&count);
    *best = NULL;
    for (const struct engine *engine = engines; engine < engines + count; engine++) {
        CLEANUP(self_test_deinit) struct self_test test;
        TRY(self_test_run(engine, &test));
        add_engine(checks, engine, &test);
        if (!*best && test.outcome == SELF_TEST_PASSED && (only || !engine->risk))
            *best = engine;
    }
    return NULL;
}

#include "arch/hypervisor.h"
#include "cli/doctor_checks.h"
#include "doctor/machine.h"
#include "doctor/self_test.h"

static void add_engine(struct findings *findings, const struct engine *engine,
                       const struct self_test *test)
{
    const char *name = engine->name;
    if (test->error) {
        /* The headline would name the workload, and say no more than the verdict. */
        findings_add_error(findings, name, test->error, test->error->lines.count > 1);
        return;
    }
    array_each (finding, &test->findings.list) {
        if (finding->verdict != FINDING_BAD)
            continue;
        findings_add(findings, FINDING_BAD, name, "it records a known workload wrongly: %s",
                     finding->text);
        findings_advise(findings, "choose another with --engine; doctor --self-test has details");
        return;
    }
    findings_add(findings, FINDING_GOOD, name, "the engine records a known workload rightly%s%s",
                 engine->risk ? ", but is used only with --engine: " : "", engine->risk ?: "");
}

struct error *doctor_check_machine(const struct engine *only, struct findings *findings,
                                   const struct engine **best)
{
    machine_check(findings);
    struct hypervisor hypervisor = hypervisor_identify();
    findings_add(findings, FINDING_NOTE, "hypervisor", "%s",
                 *hypervisor.name ? hypervisor.name : "none");
    size_t count = 1;
    const struct engine *engines = only ? only : source_engines(&count);
    *best = NULL;
    for (const struct engine *engine = engines; engine < engines + count; engine++) {
        CLEANUP(self_test_deinit) struct self_test test;
        TRY(self_test_run(engine, &test));
        add_engine(findings, engine, &test);
        if (!*best && test.outcome == SELF_TEST_PASSED && (only || !engine->risk))
            *best = engine;
    }
    return NULL;
}

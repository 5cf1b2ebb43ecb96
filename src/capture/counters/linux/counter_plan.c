#include "capture/counters/linux/counter_plan.h"

#include <string.h>
#include <strings.h>

#include "arch/linux/pmu.h"
#include "model/counter.h"

static void add_code(struct counter_plan *plan, struct counter_code code)
{
    array_each (known, &plan->codes) {
        if (strcasecmp(known->name, code.name) == 0)
            return;
    }
    array_push(&plan->codes, code);
}

static void add_named(struct counter_plan *plan, const char *name)
{
    struct counter_code code;
    if (!counter_names_encode(name, &code))
        add_code(plan, code);
}

static void add_top_down(struct counter_plan *plan, const struct counter_machine *machine)
{
    struct pmu_top_down top_down = pmu_top_down_for(machine->cpu_model, machine->has_smt);
    plan->lacks_top_down = !top_down.count;
    if (top_down.needs_cycles)
        add_named(plan, COUNTER_CYCLES);
    for (size_t index = 0; index < top_down.count; index++) {
        const struct pmu_event *event = &top_down.events[index];
        add_code(plan, (struct counter_code){event->name, PERF_TYPE_RAW, event->config,
                                             .period = event->period});
    }
}

void counter_plan_add_software(struct counter_plan *plan)
{
    add_named(plan, COUNTER_PAGE_FAULTS);
    add_named(plan, COUNTER_SWITCHES);
    add_named(plan, COUNTER_MIGRATIONS);
}

void counter_plan_add(struct counter_plan *plan, const struct counter_machine *machine,
                      const char *const *names, size_t count)
{
    static const char *const usual[] = {COUNTER_CYCLES, COUNTER_INSTRUCTIONS, COUNTER_CACHE_MISSES,
                                        COUNTER_BRANCH_MISSES, COUNTER_NAMES_TOP_DOWN};
    for (size_t index = 0; index < (count ? count : COUNT_OF(usual)); index++) {
        const char *name = count ? names[index] : usual[index];
        if (strcasecmp(name, COUNTER_NAMES_TOP_DOWN) == 0)
            add_top_down(plan, machine);
        else
            add_named(plan, name);
    }
    if (!count)
        counter_plan_add_software(plan);
}

void counter_plan_deinit(struct counter_plan *plan)
{
    array_deinit(&plan->codes);
}

bool counter_plan_request(const struct counter_machine *machine, const struct counter_code *code,
                          int cpu, struct perf_event_attr *attributes)
{
    attributes->type = code->type;
    attributes->config = code->config;
    attributes->config1 = code->config1;
    attributes->config2 = code->config2;
    attributes->precise_ip = code->precision & 3U;
    attributes->exclude_user = code->excludes_user;
    attributes->exclude_kernel = code->excludes_kernel;
    const struct core_kind *kind = counter_machine_kind(machine, cpu);
    if (!kind || !counter_plan_is_hardware(code))
        return true;
    if (code->type == PERF_TYPE_HARDWARE || code->type == PERF_TYPE_HW_CACHE) {
        attributes->config = (uint32_t)code->config | (uint64_t)kind->type << PERF_PMU_TYPE_SHIFT;
        return true;
    }
    /* The same number means something else on the other kind of core. */
    if (code->type != PERF_TYPE_RAW)
        return code->type == kind->type;
    attributes->type = kind->type;
    return !kind->is_efficient;
}

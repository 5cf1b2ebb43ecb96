#include "capture/counters/linux/counter_names.h"

#include <perfmon/pfmlib_perf_event.h>
#include <string.h>
#include <strings.h>

#include "capture/counters/counters.h"
#include "model/counter.h"

/* Primes, so that no loop aligns with them. */
enum {
    PERIOD_OF_CYCLES = 8000009,
    PERIOD_OF_COMMON = 1000003,
    PERIOD_OF_MISSES = 20011,
};

static const struct generic_event {
    const char *name;
    uint32_t type;
    uint64_t config;
    uint64_t period;
    const char *description;
} generic_events[] = {
    {COUNTER_CYCLES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, PERIOD_OF_CYCLES, "core cycles"},
    {COUNTER_INSTRUCTIONS, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, PERIOD_OF_CYCLES,
     "retired instructions"},
    {COUNTER_CACHE_MISSES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, PERIOD_OF_MISSES,
     "misses, usually of the last level of cache"},
    {COUNTER_BRANCH_MISSES, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, PERIOD_OF_MISSES,
     "mispredicted branches"},
    {COUNTER_PAGE_FAULTS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1,
     "page faults, minor and major"},
    {COUNTER_SWITCHES, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 1,
     "times that a thread left its CPU"},
    {COUNTER_MIGRATIONS, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS, 1,
     "times that a thread moved to another CPU"},
};

static struct counter_code code_of(const struct generic_event *event)
{
    return (struct counter_code){event->name, event->type, event->config, .period = event->period};
}

static uint64_t first_period(const struct perf_event_attr *attributes)
{
    bool is_clock = attributes->config == PERF_COUNT_SW_CPU_CLOCK ||
                    attributes->config == PERF_COUNT_SW_TASK_CLOCK;
    if (attributes->type == PERF_TYPE_SOFTWARE)
        return is_clock ? PERIOD_OF_CYCLES : 1;
    return attributes->type == PERF_TYPE_TRACEPOINT ? 1 : PERIOD_OF_COMMON;
}

static const char *encode_with_libpfm(const char *name, struct counter_code *code)
{
    struct perf_event_attr attributes = {.size = sizeof(attributes)};
    pfm_perf_encode_arg_t request = {.attr = &attributes, .size = sizeof(request)};
    int status = pfm_initialize();
    if (status == PFM_SUCCESS)
        status =
            pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT_EXT, &request);
    if (status != PFM_SUCCESS)
        return status == PFM_ERR_NOTFOUND ? "this machine has no such event" : pfm_strerror(status);
    if (attributes.sample_period)
        return "stackout chooses the period, and -F bounds it";
    *code = (struct counter_code){.name = name,
                                  .type = attributes.type,
                                  .config = attributes.config,
                                  .config1 = attributes.config1,
                                  .config2 = attributes.config2,
                                  .precision = attributes.precise_ip,
                                  .excludes_user = attributes.exclude_user,
                                  .excludes_kernel = attributes.exclude_kernel,
                                  .period = first_period(&attributes)};
    return NULL;
}

const char *counter_names_encode(const char *name, struct counter_code *code)
{
    for (size_t index = 0; index < COUNT_OF(generic_events); index++) {
        *code = code_of(&generic_events[index]);
        if (strcasecmp(name, code->name) == 0)
            return NULL;
    }
    const char *problem = encode_with_libpfm(name, code);
    if (problem || code->precision || code->excludes_user || code->excludes_kernel)
        return problem;
    /* Reports know "cycles", and not its aliases. */
    for (size_t index = 0; index < COUNT_OF(generic_events); index++) {
        const struct generic_event *event = &generic_events[index];
        if (event->type == code->type && event->config == code->config)
            *code = code_of(event);
    }
    return NULL;
}

const char *counters_check_name(const char *name)
{
    struct counter_code code;
    return strcasecmp(name, COUNTER_NAMES_TOP_DOWN) == 0 ? NULL : counter_names_encode(name, &code);
}

static void list_event(struct counter_visitor *visitor, int number)
{
    pfm_event_info_t event = {.size = sizeof(event)};
    if (pfm_get_event_info(number, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
        return;
    for (size_t index = 0; index < COUNT_OF(generic_events); index++) {
        if (strcasecmp(event.name, generic_events[index].name) == 0)
            return;
    }
    bool has_masks = false;
    for (int index = 0; index < event.nattrs; index++) {
        pfm_event_attr_info_t mask = {.size = sizeof(mask)};
        if (pfm_get_event_attr_info(number, index, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
            mask.type != PFM_ATTR_UMASK)
            continue;
        has_masks = true;
        AUTO_FREE char *name = heap_format("%s:%s", event.name, mask.name);
        visitor->on_name(visitor, name, mask.desc ? mask.desc : "");
    }
    if (!has_masks)
        visitor->on_name(visitor, event.name, event.desc ? event.desc : "");
}

void counters_list(struct counter_visitor *visitor)
{
    for (size_t index = 0; index < COUNT_OF(generic_events); index++)
        visitor->on_name(visitor, generic_events[index].name, generic_events[index].description);
    visitor->on_name(visitor, COUNTER_NAMES_TOP_DOWN, "the events of this CPU's top-down split");
    if (pfm_initialize() != PFM_SUCCESS)
        return;
    /* The library that runs may know more units than the header that we were built with. */
    for (int number = PFM_PMU_NONE; number < 4 * PFM_PMU_MAX; number++) {
        pfm_pmu_info_t unit = {.size = sizeof(unit)};
        if (pfm_get_pmu_info((pfm_pmu_t)number, &unit) != PFM_SUCCESS || !unit.is_present ||
            unit.type == PFM_PMU_TYPE_UNCORE || number == PFM_PMU_PERF_EVENT_RAW)
            continue;
        for (int event = unit.first_event; event >= 0; event = pfm_get_event_next(event))
            list_event(visitor, event);
    }
}

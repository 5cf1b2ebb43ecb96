/* The models and encodings are those of Intel's perfmon repository. We keep our own, since libpfm4
 * learns of a processor years after the kernel does.
 *
 * From Ice Lake on, the kernel also has topdown-* events, but they cannot be sampled: they can only
 * be read at another event's sample, which would give one function the mix of all that ran since
 * the last. So we take Intel's other published form, whose terms are ordinary events. */
#include "arch/linux/pmu.h"

#include <stdlib.h>
#include <string.h>

#include "base/compiler.h"
#include "model/counter.h"

enum generation {
    SANDY_BRIDGE = 1, /* to Broadwell */
    SKYLAKE = 2,      /* to Cooper Lake and Comet Lake */
    ICE_LAKE = 4,     /* to Tiger Lake and Rocket Lake */
    GOLDEN_COVE = 8,  /* Alder Lake and Sapphire Rapids, to Meteor Lake and Granite Rapids */
    LION_COVE = 16,   /* Lunar Lake to Panther Lake */
    WITHOUT_SLOTS = SANDY_BRIDGE | SKYLAKE,
    WITH_SLOTS = ICE_LAKE | GOLDEN_COVE | LION_COVE,
};

enum smt {
    SMT_EITHER,
    SMT_OFF,
    SMT_ON,
};

enum {
    /* Bits of IA32_PERFEVTSELx; see arch/x86/include/asm/perf_event.h. */
    EDGE = 1 << 18,
    ANY_THREAD = 1 << 21,
    AT_LEAST_ONE = 1 << 24,
    /* Primes: */
    PERIOD_OF_SLOTS = 32000011,
    PERIOD_OF_PARTS = 8000009,
    PERIOD_OF_RARE = 200003,
    PERIOD_OF_CLEARS = 50021,
};

/* Models of family 6, from mapfile.csv in intel/perfmon. */
static const struct {
    enum generation generation;
    uint8_t models[16];
} generations[] = {
    {SANDY_BRIDGE, {0x2a, 0x2d, 0x3a, 0x3e, 0x3c, 0x3f, 0x45, 0x46, 0x3d, 0x47, 0x4f, 0x56}},
    {SKYLAKE, {0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6}},
    {ICE_LAKE, {0x7d, 0x7e, 0x6a, 0x6c, 0x8c, 0x8d, 0xa7}},
    {GOLDEN_COVE, {0x97, 0x9a, 0xb7, 0xba, 0xbf, 0x8f, 0xcf, 0xaa, 0xac, 0xb5, 0xad, 0xae}},
    {LION_COVE, {0xbd, 0xc5, 0xc6, 0xcc, 0xd5, 0xe5}},
};

static const struct term {
    const char *name;
    unsigned generations;
    enum smt smt;
    uint32_t config; /* the unit mask and the event's number, with modifiers */
    uint32_t period;
} terms[] = {
    {COUNTER_SLOTS, WITH_SLOTS, SMT_EITHER, 0x01a4, PERIOD_OF_SLOTS},
    {COUNTER_RETIRED_SLOTS, WITH_SLOTS, SMT_EITHER, 0x02c2, PERIOD_OF_PARTS},
    {COUNTER_BACK_END_SLOTS, WITH_SLOTS, SMT_EITHER, 0x02a4, PERIOD_OF_PARTS},
    {COUNTER_UNDELIVERED, WITH_SLOTS | WITHOUT_SLOTS, SMT_EITHER, 0x019c, PERIOD_OF_PARTS},
    {COUNTER_DROPPED, ICE_LAKE, SMT_EITHER, 0x100d, PERIOD_OF_RARE},
    {COUNTER_DROPPED, GOLDEN_COVE, SMT_EITHER, 0x10ad, PERIOD_OF_RARE},
    {COUNTER_CLEARS, ICE_LAKE, SMT_EITHER, 0x010d | EDGE | AT_LEAST_ONE, PERIOD_OF_CLEARS},
    {COUNTER_ISSUED, WITHOUT_SLOTS, SMT_EITHER, 0x010e, PERIOD_OF_PARTS},
    {COUNTER_RETIRED, WITHOUT_SLOTS, SMT_EITHER, 0x02c2, PERIOD_OF_PARTS},
    {COUNTER_RECOVERY, SANDY_BRIDGE, SMT_OFF, 0x030d | AT_LEAST_ONE, PERIOD_OF_RARE},
    {COUNTER_RECOVERY, SKYLAKE, SMT_OFF, 0x010d, PERIOD_OF_RARE},
    {COUNTER_CORE_RECOVERY, SANDY_BRIDGE, SMT_ON, 0x030d | AT_LEAST_ONE | ANY_THREAD,
     PERIOD_OF_RARE},
    {COUNTER_CORE_RECOVERY, SKYLAKE, SMT_ON, 0x010d | ANY_THREAD, PERIOD_OF_RARE},
    {COUNTER_ALONE, WITHOUT_SLOTS, SMT_ON, 0x023c, PERIOD_OF_RARE},
    {COUNTER_REFERENCE, WITHOUT_SLOTS, SMT_ON, 0x013c, PERIOD_OF_RARE},
};

_Static_assert(COUNT_OF(terms) <= PMU_MAX_TOP_DOWN_EVENTS, "any choice of terms must fit");

/* The names are from arch/x86/events/intel/core.c. */
const struct pmu_hybrid_unit *pmu_hybrid_units(void)
{
    static const struct pmu_hybrid_unit units[] = {
        {"cpu_core", false}, {"cpu_atom", true}, {"cpu_lowpower", true}, {NULL, false}};
    return units;
}

static unsigned long number_after(const char *text, const char *key)
{
    const char *line = strstr(text, key);
    const char *colon = line ? strchr(line, ':') : NULL;
    return colon ? strtoul(colon + 1, NULL, 10) : 0;
}

/* The model within Intel's family 6. */
unsigned pmu_cpu_model(const char *cpuinfo)
{
    bool is_known = strstr(cpuinfo, "GenuineIntel") && number_after(cpuinfo, "\ncpu family\t") == 6;
    return is_known ? (unsigned)number_after(cpuinfo, "\nmodel\t") : 0;
}

static unsigned generation_of(unsigned model)
{
    for (size_t index = 0; model && model <= UINT8_MAX && index < COUNT_OF(generations); index++) {
        if (memchr(generations[index].models, (int)model, sizeof(generations[index].models)))
            return generations[index].generation;
    }
    return 0;
}

struct pmu_top_down pmu_top_down_for(unsigned cpu_model, bool has_smt)
{
    unsigned generation = generation_of(cpu_model);
    struct pmu_top_down top_down = {.needs_cycles = generation & WITHOUT_SLOTS};
    for (const struct term *term = terms; term < terms + COUNT_OF(terms); term++) {
        if ((term->generations & generation) && term->smt != (has_smt ? SMT_OFF : SMT_ON))
            top_down.events[top_down.count++] =
                (struct pmu_event){term->name, term->config, term->period};
    }
    return top_down;
}

#include "capture/counters/linux/counter_machine.h"

#include <string.h>

#include "arch/linux/pmu.h"
#include "os/linux/descriptor.h"

/* Empty if it cannot be read. The caller frees it. */
static char *read_text(const char *folder, const char *name)
{
    AUTO_FREE char *path = heap_format("%s/%s", folder, name);
    struct buffer text = {0};
    descriptor_read_file(path, &text);
    return buffer_string(&text);
}

static void add_kind(struct counter_machine *machine, const char *sys, const char *unit,
                     bool is_efficient)
{
    AUTO_FREE char *folder = heap_format("%s/bus/event_source/devices/%s", sys, unit);
    AUTO_FREE char *type = read_text(folder, "type");
    AUTO_FREE char *cpus = read_text(folder, "cpus"); /* such as "0-7,16" */
    struct core_kind kind = {(uint32_t)strtoul(type, NULL, 10), .is_efficient = is_efficient};
    for (char *at = cpus; *at >= '0' && *at <= '9'; at += *at == ',') {
        kind.first_cpu = (int)strtol(at, &at, 10);
        kind.last_cpu = *at == '-' ? (int)strtol(at + 1, &at, 10) : kind.first_cpu;
        array_push(&machine->kinds, kind);
    }
}

void counter_machine_init(struct counter_machine *machine, const char *proc, const char *sys)
{
    *machine = (struct counter_machine){0};
    AUTO_FREE char *info = read_text(proc, "cpuinfo");
    machine->cpu_model = pmu_cpu_model(info);
    AUTO_FREE char *smt = read_text(sys, "devices/system/cpu/smt/active");
    machine->has_smt = smt[0] == '1';
    for (const struct pmu_hybrid_unit *unit = pmu_hybrid_units(); unit->name; unit++)
        add_kind(machine, sys, unit->name, unit->is_efficient);
}

void counter_machine_deinit(struct counter_machine *machine)
{
    array_deinit(&machine->kinds);
}

const struct core_kind *counter_machine_kind(const struct counter_machine *machine, int cpu)
{
    array_each (kind, &machine->kinds) {
        if (cpu >= kind->first_cpu && cpu <= kind->last_cpu)
            return kind;
    }
    return NULL;
}

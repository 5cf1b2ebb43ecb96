#include "collect/steal_throttle/meter.h"

#include "collect/steal_throttle/quota_linux.h"
#include "collect/steal_throttle/steal_linux.h"
#include "collect/steal_throttle/steal_note.h"

struct steal_throttle_meter {
    struct hypervisor hypervisor;
    struct steal steal;
    struct quotas quotas;
};

struct steal_throttle_meter *steal_throttle_meter_create(const struct target *target)
{
    (void)target;
    struct steal_throttle_meter *meter = heap_allocate(1, sizeof(*meter));
    meter->hypervisor = hypervisor_identify();
    quotas_init(&meter->quotas, "/proc");
    return meter;
}

void steal_throttle_meter_destroy(struct steal_throttle_meter *meter)
{
    if (meter)
        quotas_deinit(&meter->quotas);
    free(meter);
}

struct steal_throttle steal_throttle_meter_read(struct steal_throttle_meter *meter,
                                                const id_list *members)
{
    struct steal_throttle totals = {.hypervisor = meter->hypervisor.name};
    steal_read(&meter->steal, "/proc/stat", &totals);
    if (!totals.knows_stolen)
        totals.stolen_note = steal_note_for(
            &meter->hypervisor,
            meter->hypervisor.kind == HYPERVISOR_VMWARE
                ? "the kernel has counted none since it booted; it needs Linux 5.7 and "
                  "stealclock.enable in the VM's settings, or see CPU ready time on the host"
                : "the kernel has counted none since it booted, so the hypervisor may not tell it");
    quotas_read(&meter->quotas, members, &totals);
    return totals;
}

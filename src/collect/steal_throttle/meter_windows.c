#include "collect/steal_throttle/meter.h"

#include "collect/steal_throttle/steal_note.h"
#include "collect/steal_throttle/steal_windows.h"

/* JobObjectCpuRateControlInformation and its JOB_OBJECT_CPU_RATE_CONTROL_* flags, from winnt.h.
 * Windows 8 added them, so the headers lack some for Server 2008. */
enum {
    JOB_RATE_CONTROL_CLASS = 15,
    RATE_IS_ENABLED = 0x1,
    RATE_IS_HARD_CAP = 0x4,
    RATE_HAS_BOUNDS = 0x10,
    RATE_PER_PERCENT = 100,
};

struct steal_throttle_meter {
    struct hypervisor hypervisor;
    struct steal steal;
    char *inherited_cap; /* the note for a command that we started inside a capped job, or NULL */
    double inherited_cpus;
    bool has_seen_process;
    bool has_seen_job;
};

/* Only the job that we are in ourselves can be asked without a handle to it. */
static char *describe_own_cap(double *cpus)
{
    struct {
        DWORD flags;
        DWORD rate;
    } control = {0};
    if (!QueryInformationJobObject(NULL, (JOBOBJECTINFOCLASS)JOB_RATE_CONTROL_CLASS, &control,
                                   sizeof(control), NULL) ||
        !(control.flags & RATE_IS_ENABLED) ||
        !(control.flags & (RATE_IS_HARD_CAP | RATE_HAS_BOUNDS)))
        return NULL;
    DWORD rate = control.flags & RATE_HAS_BOUNDS ? HIWORD(control.rate) : control.rate;
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    *cpus = (double)rate / RATE_PER_PERCENT / 100 * system.dwNumberOfProcessors;
    return heap_format("%g%% of the CPUs for the job object that stackout was started in; Windows "
                       "does not tell the time that it takes",
                       (double)rate / RATE_PER_PERCENT);
}

struct steal_throttle_meter *steal_throttle_meter_create(const struct target *target)
{
    struct steal_throttle_meter *meter = heap_allocate(1, sizeof(*meter));
    meter->hypervisor = hypervisor_identify();
    /* A VMware guest that has virtualization-based security on sees only its own Hyper-V. */
    if (meter->hypervisor.kind == HYPERVISOR_VMWARE ||
        meter->hypervisor.kind == HYPERVISOR_HYPER_V_ROOT)
        steal_init(&meter->steal, steal_find_calls());
    if (target->request->kind == TARGET_COMMAND)
        meter->inherited_cap = describe_own_cap(&meter->inherited_cpus);
    return meter;
}

void steal_throttle_meter_destroy(struct steal_throttle_meter *meter)
{
    if (!meter)
        return;
    steal_deinit(&meter->steal);
    free(meter->inherited_cap);
    free(meter);
}

static const char *describe_cap(struct steal_throttle_meter *meter, const id_list *members)
{
    for (size_t index = 0; index < members->count && !meter->has_seen_job; index++) {
        AUTO_HANDLE HANDLE process =
            OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, FALSE, members->items[index]);
        BOOL is_in_job;
        if (process && IsProcessInJob(process, NULL, &is_in_job)) {
            meter->has_seen_process = true;
            meter->has_seen_job = is_in_job;
        }
    }
    if (!meter->has_seen_job)
        return meter->has_seen_process ? "none" : "unknown, since no process could be asked";
    return meter->inherited_cap
               ?: "unknown, since the target is in a job object, whose CPU cap "
                  "only its owner can read";
}

struct steal_throttle steal_throttle_meter_read(struct steal_throttle_meter *meter,
                                                const id_list *members)
{
    struct steal_throttle totals = {.hypervisor = meter->hypervisor.name,
                                    .quota_note = describe_cap(meter, members)};
    totals.quota_cpus = meter->has_seen_job ? meter->inherited_cpus : 0;
    steal_read(&meter->steal, &totals);
    if (totals.knows_stolen)
        totals.hypervisor = "VMware";
    else
        totals.stolen_note = steal_note_for(
            &meter->hypervisor,
            meter->hypervisor.kind == HYPERVISOR_VMWARE
                ? "the counter \"\\VM Processor(_Total)\\CPU stolen time\" is missing or has "
                  "never counted; install VMware Tools, or see CPU ready time on the host"
                : "Windows has no count of it under this hypervisor; look on the host");
    return totals;
}

/* Which hypervisor we run under, as the processor tells it. */
#pragma once

enum hypervisor_kind {
    HYPERVISOR_NONE,
    HYPERVISOR_VMWARE,
    HYPERVISOR_HYPER_V,
    HYPERVISOR_HYPER_V_ROOT, /* the system that manages Hyper-V, which is no guest */
    HYPERVISOR_OTHER,
};

struct hypervisor {
    enum hypervisor_kind kind;
    char name[32]; /* "" for none */
};

struct hypervisor hypervisor_identify(void);

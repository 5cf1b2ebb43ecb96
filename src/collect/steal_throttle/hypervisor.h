/* Which hypervisor we run under, as the processor tells it. */
#pragma once

#include <stdint.h>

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

struct hypervisor_leaf {
    uint32_t eax, ebx, ecx, edx;
};

/* The CPUID instruction. */
struct hypervisor_leaf hypervisor_ask_processor(uint32_t leaf);

struct hypervisor hypervisor_identify(struct hypervisor_leaf (*ask)(uint32_t leaf));

/* Why stolen time is unknown where no source gives it, and where else to look. `usual` is the
 * answer for a guest of any hypervisor but Hyper-V. */
const char *hypervisor_explain_silence(const struct hypervisor *hypervisor, const char *usual);

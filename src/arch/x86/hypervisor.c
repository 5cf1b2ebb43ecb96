#include "arch/x86/hypervisor.h"

#include <stdbool.h>
#include <string.h>

#include "base/compiler.h"

/* From "Feature and Interface Discovery" in Microsoft's Hypervisor Top Level Functional
 * Specification. KVM and Xen may move their leaves up in steps of 0x100. */
#define FEATURE_HYPERVISOR (1U << 31)

enum {
    LEAF_FEATURES = 1,
    LEAF_VENDOR = 0x40000000,
    LEAF_HYPER_V_PRIVILEGES = 0x40000003,
    LEAF_SECOND_VENDOR = 0x40000100,
    /* A bit of HV_PARTITION_PRIVILEGE_MASK, which Linux calls HV_CPU_MANAGEMENT. */
    PRIVILEGE_MANAGES_CPUS = 1 << 12,
    SIGNATURE_SIZE = 12,
};

static const struct {
    const char *signature;
    struct hypervisor hypervisor;
} vendors[] = {
    {"KVMKVMKVM", {HYPERVISOR_OTHER, "KVM"}},
    {"Linux KVM Hv", {HYPERVISOR_OTHER, "KVM"}},
    {"Microsoft Hv", {HYPERVISOR_HYPER_V, "Hyper-V"}},
    {"VMwareVMware", {HYPERVISOR_VMWARE, "VMware"}},
    {"XenVMMXenVMM", {HYPERVISOR_OTHER, "Xen"}},
    {"VBoxVBoxVBox", {HYPERVISOR_OTHER, "VirtualBox"}},
    {"TCGTCGTCGTCG", {HYPERVISOR_OTHER, "QEMU"}},
    {"bhyve bhyve ", {HYPERVISOR_OTHER, "bhyve"}},
    {" lrpepyh  vr", {HYPERVISOR_OTHER, "Parallels"}},
    {"ACRNACRNACRN", {HYPERVISOR_OTHER, "ACRN"}},
};

static struct cpuid_leaf execute_cpuid(uint32_t leaf)
{
    struct cpuid_leaf result;
    __asm__ volatile("cpuid"
                     : "=a"(result.eax), "=b"(result.ebx), "=c"(result.ecx), "=d"(result.edx)
                     : "a"(leaf), "c"(0));
    return result;
}

static bool find_vendor(struct cpuid_leaf leaf, struct hypervisor *found)
{
    const uint32_t words[] = {leaf.ebx, leaf.ecx, leaf.edx};
    for (size_t index = 0; index < COUNT_OF(vendors); index++) {
        if (strncmp((const char *)words, vendors[index].signature, SIGNATURE_SIZE) == 0) {
            *found = vendors[index].hypervisor;
            return true;
        }
    }
    return false;
}

struct hypervisor hypervisor_from_cpuid(struct cpuid_leaf (*cpuid)(uint32_t leaf))
{
    if (!(cpuid(LEAF_FEATURES).ecx & FEATURE_HYPERVISOR))
        return (struct hypervisor){HYPERVISOR_NONE, ""};
    struct hypervisor found = {HYPERVISOR_OTHER, "unidentified"};
    /* KVM and Xen can pose as Hyper-V in the first leaf, and then give their own name here. */
    if (find_vendor(cpuid(LEAF_SECOND_VENDOR), &found) && found.kind != HYPERVISOR_HYPER_V)
        return found;
    struct cpuid_leaf first = cpuid(LEAF_VENDOR);
    find_vendor(first, &found);
    if (found.kind == HYPERVISOR_HYPER_V && first.eax >= LEAF_HYPER_V_PRIVILEGES &&
        (cpuid(LEAF_HYPER_V_PRIVILEGES).ebx & PRIVILEGE_MANAGES_CPUS))
        return (struct hypervisor){HYPERVISOR_HYPER_V_ROOT, "Hyper-V (root partition)"};
    return found;
}

struct hypervisor hypervisor_identify(void)
{
    return hypervisor_from_cpuid(execute_cpuid);
}

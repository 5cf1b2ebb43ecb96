#include "collect/steal_throttle/hypervisor.h"

#include <stdbool.h>
#include <string.h>

#include "base/compiler.h"

#define FEATURE_HYPERVISOR (1U << 31)

enum {
    LEAF_FEATURES = 1,
    LEAF_VENDOR = 0x40000000,
    LEAF_HYPER_V_PRIVILEGES = 0x40000003,
    LEAF_SECOND_VENDOR = 0x40000100,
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

struct hypervisor_leaf hypervisor_ask_processor(uint32_t leaf)
{
    struct hypervisor_leaf answer;
    __asm__ volatile("cpuid"
                     : "=a"(answer.eax), "=b"(answer.ebx), "=c"(answer.ecx), "=d"(answer.edx)
                     : "a"(leaf), "c"(0));
    return answer;
}

static bool find_vendor(struct hypervisor_leaf leaf, struct hypervisor *found)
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

struct hypervisor hypervisor_identify(struct hypervisor_leaf (*ask)(uint32_t leaf))
{
    if (!(ask(LEAF_FEATURES).ecx & FEATURE_HYPERVISOR))
        return (struct hypervisor){HYPERVISOR_NONE, ""};
    struct hypervisor found = {HYPERVISOR_OTHER, "unidentified"};
    /* KVM and Xen can pose as Hyper-V in the first leaf, and then give their own name here. */
    if (find_vendor(ask(LEAF_SECOND_VENDOR), &found) && found.kind != HYPERVISOR_HYPER_V)
        return found;
    struct hypervisor_leaf first = ask(LEAF_VENDOR);
    find_vendor(first, &found);
    if (found.kind == HYPERVISOR_HYPER_V && first.eax >= LEAF_HYPER_V_PRIVILEGES &&
        (ask(LEAF_HYPER_V_PRIVILEGES).ebx & PRIVILEGE_MANAGES_CPUS))
        return (struct hypervisor){HYPERVISOR_HYPER_V_ROOT, "Hyper-V (root partition)"};
    return found;
}

const char *hypervisor_explain_silence(const struct hypervisor *hypervisor, const char *usual)
{
    switch (hypervisor->kind) {
    case HYPERVISOR_NONE:
        return "the processor shows no hypervisor";
    case HYPERVISOR_HYPER_V:
        return "Hyper-V does not tell its guests; on the host, see the counter "
               "\"\\Hyper-V Hypervisor Virtual Processor(*)\\CPU Wait Time Per Dispatch\"";
    case HYPERVISOR_HYPER_V_ROOT:
        return "this is Hyper-V's host, not a guest; see the counter "
               "\"\\Hyper-V Hypervisor Root Virtual Processor(*)\\CPU Wait Time Per Dispatch\"";
    default:
        return usual;
    }
}

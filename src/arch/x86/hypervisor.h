/* Identifies the hypervisor from the leaves of the CPUID instruction. */
#pragma once

#include <stdint.h>

#include "arch/hypervisor.h"

struct cpuid_leaf {
    uint32_t eax, ebx, ecx, edx;
};

struct hypervisor hypervisor_from_cpuid(struct cpuid_leaf (*cpuid)(uint32_t leaf));

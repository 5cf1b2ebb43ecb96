/* Explains why steal time is unknown. */
#pragma once

#include "arch/hypervisor.h"

/* The cause, and where else to find the figure. `usual` is the text for a guest of any hypervisor
 * but Hyper-V. */
const char *steal_note_for(const struct hypervisor *hypervisor, const char *usual);

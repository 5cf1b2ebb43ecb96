#include "collect/steal_throttle/steal_note.h"

const char *steal_note_for(const struct hypervisor *hypervisor, const char *usual)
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

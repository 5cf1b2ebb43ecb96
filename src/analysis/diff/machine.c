#include "analysis/diff/machine.h"

#include "base/glob.h"

/* Functions of the Linux and Windows kernels. */
static const char *const patterns[] = {
    /* A wakeup is cheap on the same CPU, and on another costs an interrupt, or in a VM an exit. The
     * timer sees that time only when interrupts are let in again. */
    "_raw_spin_unlock_irq*",
    "finish_task_switch",
    "[context switch]",
    "try_to_wake_up",
    "*send_IPI*",
    "irqentry_exit",
    "handle_softirqs",
    "__do_softirq",
    "native_write_msr",
    "native_apic_m*_write",
    "smp_call_function_*",
    "HalRequestIpi*",
    "KiIpiSendRequest*",
    "SwapContext*",
    /* The first touch of a page is slow if the hypervisor has yet to find memory for it. */
    "clear_page*",
    "kernel_init_pages",
    "post_alloc_hook",
    "prep_new_page",
    "KeZero*Page*",
    /* A lock is slow while its holder's virtual CPU does not run. */
    "*queued_spin_lock_slowpath",
    "KxWaitForSpinLockAndAcquire",
};

bool diff_machine_dominates(const struct diff_function *function)
{
    for (size_t index = 0; function->module->kind == MODULE_KERNEL && index < COUNT_OF(patterns);
         index++) {
        if (glob_matches(patterns[index], function->name, false))
            return true;
    }
    return function->module->kind == MODULE_UNSAMPLED;
}

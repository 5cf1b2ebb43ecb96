#include "arch/linux/kernel_code.h"

#include "base/glob.h"

/* MODULES_VADDR with KASLR; see pgtable_64_types.h and page_64_types.h in arch/x86/include/asm.
 * Without KASLR, modules and BPF programs start over MAX_IMAGE_BYTES above the image. */
#define MODULE_AREA 0xffffffffc0000000ULL
#define MAX_IMAGE_BYTES (256ULL << 20)

bool kernel_code_is_in_image(uint64_t base, uint64_t address)
{
    return address - base < MAX_IMAGE_BYTES && address < MODULE_AREA;
}

/* The names are those of arch/x86/entry and kernel/softirq.c, in old kernels and new. */
bool kernel_code_starts_interrupt(const char *function)
{
    return glob_matches_any(
        "asm_sysvec_* *common_interrupt ret_from_intr __do_softirq handle_softirqs", function,
        false);
}

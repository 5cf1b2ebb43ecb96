/* Preloaded into stackout, this makes every binary's DWARF take two seconds to open. */
#include <dlfcn.h>
#include <unistd.h>

void *dwarf_begin_elf(void *elf, int command, void *group);

void *dwarf_begin_elf(void *elf, int command, void *group)
{
    sleep(2);
    return ((__typeof__(&dwarf_begin_elf))dlsym(RTLD_NEXT, "dwarf_begin_elf"))(elf, command, group);
}

#include "analysis/resymbolize_elf.h"

#include "base/heap.h"

struct resymbolize_elf {
    struct log *log;
    bool has_warned;
};

struct resymbolize_elf *resymbolize_elf_create(const struct symbol_search *search)
{
    struct resymbolize_elf *elf = heap_allocate(1, sizeof(*elf));
    elf->log = search->log;
    return elf;
}

void resymbolize_elf_destroy(struct resymbolize_elf *elf)
{
    free(elf);
}

struct symbol_provider *resymbolize_elf_open(struct resymbolize_elf *elf,
                                             const struct module *module)
{
    (void)module;
    if (!elf->has_warned)
        log_warning(elf->log, "this recording is from Linux, whose debug files stackout for "
                              "Windows cannot read: run this command on Linux, or in WSL");
    elf->has_warned = true;
    return NULL;
}

#include "analysis/resymbolize_elf.h"

#include "symbol/elf/debug_index.h"
#include "symbol/elf/elf_symbols.h"

struct resymbolize_elf {
    const struct symbol_search *search;
    struct debug_index index;
    struct elf_origin origin;
};

struct resymbolize_elf *resymbolize_elf_create(const struct symbol_search *search)
{
    struct resymbolize_elf *elf = heap_allocate(1, sizeof(*elf));
    elf->search = search;
    return elf;
}

void resymbolize_elf_destroy(struct resymbolize_elf *elf)
{
    debug_index_deinit(&elf->index);
    free(elf);
}

struct symbol_provider *resymbolize_elf_open(struct resymbolize_elf *elf,
                                             const struct module *module)
{
    elf->origin = (struct elf_origin){.root = -1, .path = module->path};
    struct debug_file debug = debug_index_find(&elf->index, module, &elf->origin, elf->search);
    return debug.file ? elf_symbols_create_from_debug(debug, &elf->origin, elf->search) : NULL;
}

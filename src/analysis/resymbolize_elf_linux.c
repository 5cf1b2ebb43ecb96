#include "analysis/resymbolize_elf.h"

#include "format/elf/elf_image.h"
#include "runtime/runtime_type.h"
#include "symbol/elf/debug_index.h"
#include "symbol/elf/elf_symbols.h"

struct resymbolize_elf {
    const struct symbol_search *search;
    struct debug_index index;
    struct elf_origin origin;
    struct elf_image image;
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
    if (!debug.file)
        return NULL;
    struct symbol_provider *symbols =
        elf_symbols_create_from_debug(debug, &elf->origin, elf->search);
    /* The debug file may be the whole binary, with a runtime's own tables. */
    elf->image = elf_image_over(debug.file);
    const struct runtime_type *type = runtime_type_by_image(&elf->image.image);
    return type ? type->compiled->create_symbols(&elf->image.image, symbols) : symbols;
}

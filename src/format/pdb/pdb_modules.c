/* In microsoft-pdb, a module is MODI_60_Persist (PDB/dbi/dbi.h), and a section contribution SC or
 * SC2 (PDB/include/dbicommon.h). Its flags are winnt.h's IMAGE_SCN_*. */
#include "format/pdb/pdb_modules.h"

#include "base/map.h"
#include "format/pdb/codeview.h"

/* This version adds the section's number in the object file to each entry. */
#define CONTRIBUTIONS_VERSION_2 (0xeffe0000U + 20140516)

enum {
    CONTRIBUTION_SIZE = 28,
    CONTRIBUTION_DATA = 0xc0,
    CONTRIBUTION_CODE = 0x20000020,
    CONTRIBUTION_COMDAT = 0x1000,
    NO_STREAM = 0xffff,
};

static void read_list(struct pdb_modules *modules)
{
    struct cursor list = pdb_file_dbi_part(modules->file, PDB_DBI_MODULES);
    CLEANUP(map_deinit) struct map streams = {0};
    for (size_t size = list.left; list.left && modules->list.count <= UINT16_MAX;) {
        cursor_bytes(&list, 6 + CONTRIBUTION_SIZE);
        struct pdb_module module = {.stream = cursor_u16(&list)};
        module.symbols_size = cursor_u32(&list);
        module.old_lines_size = cursor_u32(&list);
        module.lines_size = cursor_u32(&list);
        cursor_bytes(&list, 16);
        cursor_string(&list); /* the object's name */
        cursor_string(&list); /* and its library's */
        cursor_bytes(&list, -(size - list.left) % 4);
        /* A stream is indexed once, however many modules claim it. */
        if (map_get(&streams, module.stream, 0))
            module.stream = NO_STREAM;
        map_put(&streams, module.stream, 0, true);
        array_push(&modules->list, module);
    }
    modules->is_damaged = list.failed;
}

static void read_contributions(struct pdb_modules *modules)
{
    struct cursor list = pdb_file_dbi_part(modules->file, PDB_DBI_CONTRIBUTIONS);
    size_t entry_size = CONTRIBUTION_SIZE + (cursor_u32(&list) == CONTRIBUTIONS_VERSION_2 ? 4 : 0);
    while (list.left >= entry_size) {
        struct cursor entry = cursor_slice(&list, entry_size);
        uint16_t section = (uint16_t)cursor_u32(&entry);
        struct pdb_extent run = {.start = codeview_address(section, cursor_u32(&entry))};
        run.size = cursor_u32(&entry);
        uint32_t flags = cursor_u32(&entry);
        run.value = cursor_u16(&entry);
        run.is_comdat = (flags & CONTRIBUTION_COMDAT) != 0;
        bool is_data = (flags & CONTRIBUTION_DATA) && !(flags & CONTRIBUTION_CODE);
        struct pdb_extents *kind = is_data ? &modules->data_contributions : &modules->contributions;
        if (run.value < modules->list.count)
            array_push(&kind->runs, run);
    }
    pdb_extents_sort(&modules->contributions);
    pdb_extents_sort(&modules->data_contributions);
}

void pdb_modules_init(struct pdb_modules *modules, struct pdb_file *file)
{
    *modules = (struct pdb_modules){.file = file};
    read_list(modules);
    read_contributions(modules);
}

void pdb_modules_deinit(struct pdb_modules *modules)
{
    array_each (module, &modules->list) {
        pdb_functions_deinit(&module->functions);
        pdb_labels_deinit(&module->labels);
        pdb_lines_deinit(&module->lines);
    }
    array_deinit(&modules->list);
    array_deinit(&modules->contributions.runs);
    array_deinit(&modules->data_contributions.runs);
}

static bool are_whole_records(struct cursor symbols)
{
    if (!symbols.left)
        return !symbols.failed;
    uint32_t signature = cursor_u32(&symbols);
    while (symbols.left) {
        if (!codeview_next(&symbols).kind)
            return false;
    }
    return signature && signature <= CODEVIEW_SIGNATURE_C13;
}

const struct pdb_module *pdb_modules_load(struct pdb_modules *modules,
                                          const struct pdb_extent *contribution)
{
    struct pdb_module *module = &modules->list.items[contribution->value];
    if (!module->is_loaded) {
        module->is_loaded = true;
        struct cursor stream = pdb_file_stream(modules->file, module->stream);
        struct cursor symbols = cursor_slice(&stream, module->symbols_size);
        modules->is_damaged |= module->stream != NO_STREAM && !are_whole_records(symbols);
        pdb_functions_init(&module->functions, symbols);
        pdb_labels_init(&module->labels, symbols);
        cursor_bytes(&stream, module->old_lines_size);
        pdb_lines_init(&module->lines, cursor_slice(&stream, module->lines_size));
    }
    return module;
}

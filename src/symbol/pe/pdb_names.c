#include "symbol/pe/pdb_names.h"

#include "format/pdb/pdb_inlines.h"
#include "symbol/pe/decoration.h"
#include "symbol/pe/pe_extents.h"
#include "symbol/spelling.h"

enum {
    MACHINE_X86 = 0x14c, /* IMAGE_FILE_MACHINE_I386 in winnt.h */
    MAX_ALIASES = 256,
    /* How far a public symbol reaches if nothing else bounds it. */
    MAX_PUBLIC_SIZE = 64 << 10,
    MAX_INLINE_DEPTH = 8 * FRAME_MAX_LOCATIONS,
};

bool pdb_names_is_x86(const struct pdb_names *names)
{
    return pdb_file_dbi(names->file)->machine == MACHINE_X86;
}

bool pdb_names_init(struct pdb_names *names, struct pdb_file *file, uint32_t image_size)
{
    names->file = file;
    pdb_modules_init(&names->modules, file);
    pdb_publics_init(&names->publics, file);
    pdb_types_init(&names->types, file);
    names->variables = (struct pdb_variables){.modules = &names->modules};
    names->folds = (struct pdb_folds){.modules = &names->modules};
    return pdb_sections_init(&names->sections, file, image_size);
}

void pdb_names_deinit(struct pdb_names *names)
{
    pdb_folds_deinit(&names->folds);
    pdb_variables_deinit(&names->variables);
    pdb_modules_deinit(&names->modules);
    pdb_publics_deinit(&names->publics);
    pdb_types_deinit(&names->types);
}

static const struct pdb_module *find_module(struct pdb_names *names, uint64_t cv_address)
{
    const struct pdb_extent *run = pdb_extents_find(&names->modules.contributions, cv_address);
    return run ? pdb_modules_load(&names->modules, run) : NULL;
}

static struct location locate(struct pdb_names *names, const struct pdb_module *module,
                              const char *function, struct pdb_line line)
{
    uint32_t path;
    if (!line.number || !pdb_lines_file(&module->lines, line.file, &path))
        return (struct location){function, "", 0, NULL};
    return (struct location){function, pdb_file_string(names->file, path), line.number, NULL};
}

static void set_start(const struct pdb_names *names, uint64_t cv_address, struct frame_name *name)
{
    uint32_t start = pdb_sections_rva(&names->sections, cv_address);
    if (start)
        name->start = start;
}

bool pdb_names_find_function(struct pdb_names *names, uint32_t address, struct arena *arena,
                             struct frame_name *name)
{
    uint64_t cv_address = pdb_sections_code_address(&names->sections, address);
    const struct pdb_module *module = find_module(names, cv_address);
    struct pdb_function function;
    if (!module || !pdb_functions_find(&module->functions, cv_address, &function))
        return false;
    struct pdb_inline calls[MAX_INLINE_DEPTH];
    size_t depth = 0;
    while (depth < COUNT_OF(calls) &&
           pdb_inlines_next(&function, &module->lines, cv_address, &calls[depth]))
        depth++;

    size_t room = MIN(depth + 1, FRAME_MAX_LOCATIONS);
    struct location *locations = arena_allocate(arena, room * sizeof(*locations));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    uint32_t count = 0;
    while (depth-- && count + 1 < room) {
        text.size = 0;
        if (pdb_types_function_name(&names->types, calls[depth].id, &text))
            locations[count++] = locate(
                names, module, decoration_demangle(arena, buffer_string(&text)), calls[depth].line);
    }
    locations[count++] = locate(names, module, decoration_demangle(arena, function.name),
                                pdb_lines_find(&module->lines, cv_address));
    name->locations = locations;
    name->count = count;
    set_start(names, function.start, name);
    return true;
}

/* The nearest at or before the address. Its own address is 0 if there is none in the section. */
static struct pdb_public find_nearest_public(struct pdb_names *names, uint64_t cv_address,
                                             struct arena *arena)
{
    struct pdb_public best = {0};
    uint32_t index = cv_address ? pdb_publics_count_up_to(&names->publics, cv_address) : 0;
    for (size_t seen = 0; index-- && seen < MAX_ALIASES; seen++) {
        struct pdb_public symbol = pdb_publics_get(&names->publics, index);
        if (symbol.cv_address >> 32 != cv_address >> 32 ||
            (seen && symbol.cv_address != best.cv_address))
            break;
        if (!seen || symbol.is_function > best.is_function ||
            (symbol.is_function == best.is_function &&
             spelling_compare_aliases(symbol.name, best.name, 0) < 0)) {
            best = symbol;
            best.name = arena_copy(arena, symbol.name, strlen(symbol.name));
        }
    }
    return best;
}

/* An assembler writes no function records, but a label for each function, whether public or not.
 * Labels after `label_limit` do not count. */
static struct pdb_public find_nearest(struct pdb_names *names, uint64_t cv_address,
                                      uint64_t label_limit, struct arena *arena)
{
    struct pdb_public symbol = find_nearest_public(names, cv_address, arena);
    const struct pdb_module *module = find_module(names, cv_address);
    struct pdb_label label =
        module ? pdb_labels_find(&module->labels, label_limit) : (struct pdb_label){0};
    return label.cv_address > symbol.cv_address
               ? (struct pdb_public){label.cv_address, label.name, true}
               : symbol;
}

/* By what the PDB alone knows: static functions, which have no public symbol, may lie between. */
static bool may_reach(struct pdb_names *names, uint64_t start, uint64_t cv_address)
{
    const struct pdb_extents *contributions = &names->modules.contributions;
    if (!contributions->runs.count)
        return cv_address - start < MAX_PUBLIC_SIZE;
    const struct pdb_extent *run = pdb_extents_find(contributions, cv_address);
    struct pdb_function function;
    return run && run->start <= start &&
           !pdb_functions_find(&pdb_modules_load(&names->modules, run)->functions, start,
                               &function);
}

/* Assembly keeps tables among its code, and its public symbols do not say which they are. */
static bool is_data(struct pdb_names *names, struct pdb_public symbol)
{
    const struct pdb_module *module = find_module(names, symbol.cv_address);
    if (symbol.is_function || !module ||
        pdb_labels_find(&module->labels, symbol.cv_address).cv_address == symbol.cv_address)
        return false;
    return pdb_variables_is_declared_at(&names->variables, symbol.cv_address);
}

static struct pdb_public find_owner(struct pdb_names *names, const struct pe_file *image,
                                    uint32_t address, uint64_t cv_address, struct arena *arena)
{
    uint64_t part =
        pdb_sections_code_address(&names->sections, pe_extent_find(image, address).part);
    struct pdb_public symbol = find_nearest(names, cv_address, part ?: cv_address, arena);
    /* A managed method's handlers follow it, and the exception directory lists them apart. */
    if (symbol.cv_address && decoration_is_managed(symbol.name))
        image = NULL;
    uint32_t start = pdb_sections_rva(&names->sections, symbol.cv_address);
    if (symbol.cv_address && may_reach(names, symbol.cv_address, cv_address) &&
        pe_extent_allows(image, start, address))
        return is_data(names, symbol) ? (struct pdb_public){0} : symbol;

    /* A part that was split off lies far from its function's symbol. */
    uint64_t entry =
        pdb_sections_code_address(&names->sections, pe_extent_find(image, address).entry);
    symbol = find_nearest(names, entry, entry, arena);
    return symbol.cv_address == entry ? symbol : (struct pdb_public){0};
}

bool pdb_names_find_public(struct pdb_names *names, const struct pe_file *image, uint32_t address,
                           struct arena *arena, struct frame_name *name)
{
    uint64_t cv_address = pdb_sections_code_address(&names->sections, address);
    struct pdb_public symbol = find_owner(names, image, address, cv_address, arena);
    if (!symbol.cv_address)
        return false;
    bool has_underscore = pdb_names_is_x86(names);
    const char *function = decoration_remove(arena, symbol.name, has_underscore);
    const struct pdb_module *module = find_module(names, cv_address);
    struct pdb_line line =
        module ? pdb_lines_find(&module->lines, cv_address) : (struct pdb_line){0};
    struct location location = locate(names, module, function, line);
    name->locations = arena_copy(arena, &location, sizeof(location));
    name->count = 1;
    set_start(names, symbol.cv_address, name);
    return true;
}

bool pdb_names_find_thunk(struct pdb_names *names, uint32_t address, uint32_t *start,
                          uint32_t *target)
{
    uint64_t cv_address = pdb_sections_code_address(&names->sections, address), from, to;
    const struct pdb_module *module = find_module(names, cv_address);
    if (!module || !pdb_labels_find_trampoline(&module->labels, cv_address, &from, &to))
        return false;
    *start = pdb_sections_rva(&names->sections, from);
    *target = pdb_sections_rva(&names->sections, to);
    return *start && *target;
}

const char *pdb_names_find_variable(struct pdb_names *names, uint32_t address, struct arena *arena,
                                    uint32_t *offset)
{
    uint64_t cv_address = pdb_sections_data_address(&names->sections, address);
    const struct pdb_variable *variable =
        cv_address ? pdb_variables_find(&names->variables, cv_address) : NULL;
    if (!variable)
        return NULL;
    *offset = (uint32_t)(cv_address - variable->address);
    bool has_underscore = pdb_names_is_x86(names);
    return variable->is_decorated ? decoration_remove(arena, variable->name, has_underscore)
                                  : decoration_demangle(arena, variable->name);
}

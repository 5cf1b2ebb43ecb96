/* A package's index is in DWARF 5, section 7.3.5, and the header of its range lists in 7.28. */
#include "symbol/elf/split_dwarf.h"

#include <limits.h>

#include "format/elf/elf_data.h"
#include "symbol/elf/debug_lookup.h"
#include "symbol/elf/die.h"

/* A search for one unit. A file matches if the unit can be opened in it. */
struct unit_lookup {
    struct debug_lookup lookup;
    const struct split_dwarf *split;
    Dwarf_Die *skeleton;
    uint64_t id;
    struct split_unit *unit;
};

/* The unit's row in a package's hash table, counting from 1, or 0. */
static uint64_t find_row(struct cursor *index, uint64_t slot_count, uint64_t id)
{
    struct cursor ids = cursor_slice(index, slot_count * sizeof(uint64_t));
    struct cursor rows = cursor_slice(index, slot_count * sizeof(uint32_t));
    while (rows.left) {
        uint32_t row = cursor_u32(&rows);
        if (cursor_u64(&ids) == id)
            return row;
    }
    return 0;
}

static struct cursor *section_of_column(struct debug_view *view, uint32_t version, uint32_t column)
{
    if (column == DW_SECT_INFO)
        return &view->sections[DEBUG_INFO];
    if (column == DW_SECT_ABBREV)
        return &view->sections[DEBUG_ABBREV];
    if (column == DW_SECT_STR_OFFSETS)
        return &view->sections[DEBUG_STR_OFFSETS];
    return column == DW_SECT_RNGLISTS && version == 5 ? &view->sections[DEBUG_RNGLISTS] : NULL;
}

/* Narrows a package's sections to the parts that belong to one unit. */
static bool narrow_to_unit(struct debug_view *view, struct cursor index, uint64_t id)
{
    uint32_t version = cursor_u32(&index);
    uint64_t row_size = (uint16_t)cursor_u32(&index) * sizeof(uint32_t);
    uint64_t row_count = cursor_u32(&index);
    uint64_t row = find_row(&index, cursor_u32(&index), id);
    struct cursor columns = cursor_slice(&index, row_size);
    struct cursor offsets = cursor_slice(&index, row_count * row_size);
    struct cursor sizes = cursor_slice(&index, row_count * row_size);
    if (!row || row > row_count || index.failed)
        return false;
    cursor_bytes(&offsets, (row - 1) * row_size);
    cursor_bytes(&sizes, (row - 1) * row_size);
    while (columns.left) {
        struct cursor *section = section_of_column(view, version, cursor_u32(&columns));
        uint32_t offset = cursor_u32(&offsets), size = cursor_u32(&sizes);
        if (section) {
            cursor_bytes(section, offset);
            *section = cursor_slice(section, size);
        }
    }
    return true;
}

/* The addresses, and before DWARF 5 the range lists, stay in the linked file. */
static void borrow_from_skeleton(struct debug_view *view, const struct unit_lookup *wanted)
{
    view->sections[DEBUG_ADDR] = wanted->split->skeletons->sections[DEBUG_ADDR];
    cursor_bytes(&view->sections[DEBUG_ADDR],
                 die_number(wanted->skeleton, DW_AT_addr_base) +
                     die_number(wanted->skeleton, DW_AT_GNU_addr_base));
    view->sections[DEBUG_RANGES] = wanted->split->skeletons->sections[DEBUG_RANGES];
    cursor_bytes(&view->sections[DEBUG_RANGES],
                 die_number(wanted->skeleton, DW_AT_GNU_ranges_base));
}

static uint64_t id_of(Dwarf_CU *unit)
{
    uint64_t id = 0;
    dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
    return id;
}

static struct error *read_unit(const struct unit_lookup *wanted, const struct elf_file *file,
                               struct split_unit *unit)
{
    struct cursor index;
    TRY(debug_view_read(&unit->view, file, ".dwo"));
    TRY(elf_data_debug_section(file, ".debug_cu_index", &index));
    if (index.left && !narrow_to_unit(&unit->view, index, wanted->id))
        return error_new("the package lacks the unit");
    borrow_from_skeleton(&unit->view, wanted);
    TRY(debug_view_begin(&unit->view));
    dwarf_lowpc(wanted->skeleton, &unit->base_address);
    for (Dwarf_CU *found = NULL;
         dwarf_get_units(unit->view.dwarf, found, &found, NULL, NULL, &unit->die, NULL) == 0;) {
        if (id_of(found) == wanted->id)
            return NULL;
    }
    return error_new("the file lacks the unit");
}

static bool holds_unit(struct debug_lookup *lookup, const struct elf_file *file)
{
    struct unit_lookup *wanted = CONTAINER_OF(lookup, struct unit_lookup, lookup);
    wanted->unit = heap_allocate(1, sizeof(*wanted->unit));
    struct error *error = read_unit(wanted, file, wanted->unit);
    if (error) {
        split_unit_close(wanted->unit);
        wanted->unit = NULL;
    }
    error_free(error);
    return wanted->unit;
}

static void look_up_in_package(struct split_dwarf *split, struct unit_lookup *wanted)
{
    if (split->package && elf_file_is_intact(split->package))
        holds_unit(&wanted->lookup, split->package);
    if (split->package)
        return;
    AUTO_FREE char *path = heap_format("%s.dwp", split->origin->path);
    debug_lookup_in_folders(&wanted->lookup, debug_lookup_name_of(path));
    debug_lookup_in_target(&wanted->lookup, "%s", path);
    debug_lookup_in_target(&wanted->lookup, SYSTEM_DEBUG_FOLDER "%s", path);
    split->package = wanted->lookup.found;
}

static void look_up_own_file(struct unit_lookup *wanted, const char *path)
{
    const char *binary = wanted->split->origin->path, *name = debug_lookup_name_of(path);
    const char *folder = path[0] == '/' ? "" : die_string(wanted->skeleton, DW_AT_comp_dir);
    debug_lookup_in_folders(&wanted->lookup, name);
    if (folder)
        debug_lookup_in_target(&wanted->lookup, "%.*s/%s", PATH_MAX, folder,
                               path + (path[0] == '/'));
    debug_lookup_in_target(&wanted->lookup, "%.*s/%s", debug_lookup_folder_length(binary), binary,
                           name);
    if (wanted->unit)
        wanted->unit->own_file = wanted->lookup.found;
}

struct split_unit *split_dwarf_open_unit(struct split_dwarf *split, Dwarf_Die *skeleton)
{
    const char *path = die_string(skeleton, DW_AT_dwo_name);
    path = path ? path : die_string(skeleton, DW_AT_GNU_dwo_name);
    if (!path || strnlen(path, PATH_MAX) == PATH_MAX)
        return NULL;
    struct unit_lookup wanted = {
        .lookup = {.origin = split->origin, .search = split->search, .accepts = holds_unit},
        .split = split,
        .skeleton = skeleton,
        .id = id_of(skeleton->cu),
    };
    wanted.lookup.log = split->has_warned ? NULL : split->search->log;
    look_up_in_package(split, &wanted);
    if (!wanted.unit)
        look_up_own_file(&wanted, path);
    free(wanted.lookup.found_path);
    if (!wanted.unit && !split->has_warned) {
        split->has_warned = true;
        log_warning(split->search->log,
                    "%s: some inlined calls will be missing: its DWARF needs %s, or a .dwp file",
                    split->origin->path, path);
    }
    return wanted.unit;
}

/* Where an entry's range list starts. An index goes through the table after the list's header. */
static ptrdiff_t list_offset(const struct split_unit *unit, Dwarf_Die *die)
{
    uint64_t value = die_number(die, DW_AT_ranges);
    Dwarf_Attribute attribute;
    if (dwarf_whatform(dwarf_attr(die, DW_AT_ranges, &attribute)) != DW_FORM_rnglistx)
        return (ptrdiff_t)value;
    struct cursor lists = unit->view.sections[DEBUG_RNGLISTS];
    size_t offset_size = cursor_u32(&lists) == UINT32_MAX ? 8 : 4;
    size_t header_size = offset_size == 8 ? 20 : 12;
    cursor_bytes(&lists, header_size - 4 + value * offset_size);
    return (ptrdiff_t)(header_size + cursor_unsigned(&lists, offset_size));
}

ptrdiff_t split_unit_ranges(const struct split_unit *unit, Dwarf_Die *die, ptrdiff_t offset,
                            uint64_t *base, uint64_t *start, uint64_t *end)
{
    if (!unit || offset || !dwarf_hasattr(die, DW_AT_ranges))
        return dwarf_ranges(die, offset, base, start, end);
    *base = unit->base_address;
    offset = list_offset(unit, die);
    ptrdiff_t next = dwarf_ranges(die, offset, base, start, end);
    /* To libdw an offset of 0 means to start afresh, from a base of 0. */
    if (!offset && next > 0 && !*base) {
        *base = unit->base_address;
        *start += *base;
        *end += *base;
    }
    return next;
}

void split_unit_close(struct split_unit *unit)
{
    if (!unit)
        return;
    debug_view_deinit(&unit->view);
    elf_file_close(unit->own_file);
    free(unit);
}

void split_dwarf_deinit(struct split_dwarf *split)
{
    elf_file_close(split->package);
}

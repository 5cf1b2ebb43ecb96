#include "symbol/elf/debug_info.h"

#include "format/elf/elf_data.h"
#include "os/memory.h"
#include "os/os.h"
#include "symbol/elf/debug_unit.h"

enum {
    MAX_RANGES_READ = 4 << 20,
    INDEX_BYTES_PER_RANGE_BYTE = 8,
    BYTES_BETWEEN_CHECKS = 256 << 10,
    MAX_LISTED_CALLS = 64,
    MAX_SEARCHED_BYTES = 64 << 20, /* of .debug_info, for definitions; about a second */
};

/* From an address to a unit. The index's values are places in `offsets`. */
struct unit_index {
    struct range_index ranges;
    ARRAY(Dwarf_Off) offsets;
};

struct debug_info {
    const struct elf_file *file;
    struct debug_view view;
    struct debug_file shared;
    struct debug_view shared_view;
    struct split_dwarf split;
    struct die_names names;
    /* .debug_aranges is quick to read, but clang leaves its units out of it. */
    struct unit_index listed;
    struct unit_index unlisted;
    bool has_read_unlisted;
    struct map units; /* by offset */
    /* The sizes of the units that were read, which is about what their tables take. */
    uint64_t unit_bytes;
    uint64_t checked_bytes;
    bool lacks_memory;
    struct definitions definitions;
    bool has_searched_units;
    bool has_all_definitions;
};

static void add_range(struct unit_index *index, uint64_t start, uint64_t end, Dwarf_Off offset)
{
    if (die_is_live_range(start, end) &&
        range_index_add(&index->ranges, start, end, (uint32_t)index->offsets.count))
        array_push(&index->offsets, offset);
}

static void read_listed_units(struct debug_info *info)
{
    Dwarf_Aranges *table;
    size_t count;
    if (dwarf_getaranges(info->view.dwarf, &table, &count) != 0)
        count = 0;
    for (size_t index = 0; index < count; index++) {
        uint64_t start, size;
        Dwarf_Off offset;
        if (dwarf_getarangeinfo(dwarf_onearange(table, index), &start, &size, &offset) == 0)
            add_range(&info->listed, start, start + size, offset);
    }
    range_index_finish(&info->listed.ranges);
}

static void read_unlisted_units(struct debug_info *info)
{
    info->has_read_unlisted = true;
    struct map listed = {0};
    array_each (offset, &info->listed.offsets)
        map_put(&listed, *offset, 0, true);
    size_t budget = MAX_RANGES_READ;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(info->view.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        if (!die.addr || map_get(&listed, dwarf_dieoffset(&die), 0))
            continue;
        uint64_t base, start, end;
        for (ptrdiff_t next = 0;
             budget && (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0; budget--)
            add_range(&info->unlisted, start, end, dwarf_dieoffset(&die));
    }
    map_deinit(&listed);
    range_index_finish(&info->unlisted.ranges);
    elf_data_release_pages(info->file);
}

static struct error *open_views(struct debug_info *info, const char *path)
{
    TRY(debug_view_read(&info->view, info->file, ""));
    TRY(memory_check_optional(info->view.sections[DEBUG_ARANGES].left *
                              INDEX_BYTES_PER_RANGE_BYTE));
    TRY(debug_view_begin(&info->view));
    info->shared = debug_file_find_shared(info->file, path, info->split.origin, info->split.search);
    if (info->shared.file) {
        TRY(debug_view_read(&info->shared_view, info->shared.file, ""));
        TRY(debug_view_begin(&info->shared_view));
        dwarf_setalt(info->view.dwarf, info->shared_view.dwarf);
    }
    return NULL;
}

struct error *debug_info_open(const struct elf_file *file, const char *path,
                              const struct elf_origin *origin, const struct symbol_search *search,
                              struct debug_info **info)
{
    struct debug_info *opened = heap_allocate(1, sizeof(*opened));
    opened->file = file;
    opened->split =
        (struct split_dwarf){.skeletons = &opened->view, .origin = origin, .search = search};
    struct error *error = open_views(opened, path);
    if (error)
        debug_info_close(opened);
    else
        read_listed_units(opened);
    *info = error ? NULL : opened;
    return error;
}

static bool has_room_for(struct debug_info *info, Dwarf_Die *unit)
{
    Dwarf_Off start = dwarf_dieoffset(unit) - dwarf_cuoffset(unit);
    Dwarf_Off end = start;
    dwarf_next_unit(info->view.dwarf, start, &end, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    info->unit_bytes += MIN(end - start, info->view.sections[DEBUG_INFO].left);
    if (info->lacks_memory || info->unit_bytes < info->checked_bytes + BYTES_BETWEEN_CHECKS)
        return !info->lacks_memory;
    info->checked_bytes = info->unit_bytes;
    struct error *shortage = memory_check_optional(info->unit_bytes);
    info->lacks_memory = shortage;
    if (shortage)
        log_failure(info->split.search->log,
                    error_wrap(shortage, "%s: some lines and inlined calls are left unread",
                               info->split.origin->path));
    return !info->lacks_memory;
}

static struct debug_unit *load_unit(struct debug_info *info, Dwarf_Off offset)
{
    struct debug_unit *unit = map_get_pointer(&info->units, offset, 0);
    Dwarf_Die die;
    if (unit || !dwarf_offdie(info->view.dwarf, offset, &die) || !has_room_for(info, &die))
        return unit;
    unit = debug_unit_create(&info->view, &die, split_dwarf_open_unit(&info->split, &die));
    map_put_pointer(&info->units, offset, 0, unit);
    elf_data_release_pages(info->file);
    if (unit->split)
        elf_data_release_pages(unit->split->own_file ? unit->split->own_file : info->split.package);
    return unit;
}

static bool is_overwritten(const struct elf_file *file)
{
    return file && !elf_file_is_intact(file);
}

static bool is_intact(const struct debug_info *info)
{
    return !is_overwritten(info->shared.file) && !is_overwritten(info->split.package);
}

static struct debug_unit *find_in(struct debug_info *info, const struct unit_index *index,
                                  uint64_t address)
{
    uint32_t position;
    return range_index_find(&index->ranges, address, &position)
               ? load_unit(info, index->offsets.items[position])
               : NULL;
}

static const struct debug_unit *find_unit(struct debug_info *info, uint64_t address)
{
    if (!is_intact(info))
        return NULL;
    const struct debug_unit *unit = find_in(info, &info->listed, address);
    if (!unit && !info->has_read_unlisted && !info->lacks_memory)
        read_unlisted_units(info);
    return unit ?: find_in(info, &info->unlisted, address);
}

uint32_t debug_info_find(struct debug_info *info, uint64_t address, struct arena *arena,
                         struct location *locations, uint64_t *start)
{
    locations[0] = (struct location){.file = ""};
    const struct debug_unit *unit = find_unit(info, address);
    return unit ? debug_unit_find(unit, address, &info->names, arena, locations, start) : 1;
}

const char *debug_info_find_callee(struct debug_info *info, uint64_t address, struct arena *arena)
{
    const struct debug_unit *unit = find_unit(info, address);
    return unit ? debug_unit_find_callee(unit, address, &info->names, arena) : NULL;
}

struct debug_facts debug_info_facts(struct debug_info *info, uint64_t address)
{
    const struct debug_unit *unit = find_unit(info, address);
    if (!unit || !split_unit_is_intact(unit->split))
        return (struct debug_facts){0};
    Dwarf_Die top = unit->top;
    return (struct debug_facts){debug_unit_has_function_at(unit, address), die_is_assembly(&top),
                                unit->scopes.has_functions_without_code, unit->offset};
}

/* Split units would each take a file to open, so they are left out. */
static void add_all_definitions(struct debug_info *info)
{
    info->has_searched_units = true;
    size_t size = info->view.sections[DEBUG_INFO].left;
    if (size > MAX_SEARCHED_BYTES)
        return;
    struct error *shortage = memory_check_optional(size / 2);
    info->has_all_definitions = !shortage;
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL; !shortage && dwarf_get_units(info->view.dwarf, unit, &unit, NULL,
                                                             NULL, &die, NULL) == 0;) {
        if (!die.addr)
            continue;
        if (dwarf_hasattr(&die, DW_AT_dwo_name) || dwarf_hasattr(&die, DW_AT_GNU_dwo_name))
            info->has_all_definitions = false;
        else
            definitions_add_unit(&info->definitions, &die, NULL, dwarf_dieoffset(&die));
    }
    error_free(shortage);
    elf_data_release_pages(info->file);
}

static bool add_definitions(struct debug_info *info, uint64_t address, bool in_all_units)
{
    const struct debug_unit *unit = find_unit(info, address);
    if (!is_intact(info))
        return false;
    if (unit && split_unit_is_intact(unit->split))
        definitions_add_unit(&info->definitions, &unit->top, unit->split, unit->offset);
    if (in_all_units && !info->has_searched_units)
        add_all_definitions(info);
    return true;
}

const char *debug_info_definition_at(struct debug_info *info, uint64_t start, size_t position,
                                     struct arena *arena, struct definition *definition)
{
    info->definitions.keeps_starts = true;
    const struct definition *found = add_definitions(info, start, true)
                                         ? definitions_at(&info->definitions, start, position)
                                         : NULL;
    if (!found)
        return NULL;
    *definition = *found;
    Dwarf_Die die = definition_die(found);
    return die_names_get(&info->names, &die, arena);
}

bool debug_info_find_definition(struct debug_info *info, const char *symbol, const char *name,
                                uint64_t address, bool in_all_units, struct definition *definition)
{
    if (!add_definitions(info, address, in_all_units))
        return false;
    const struct definition *found =
        definitions_find(&info->definitions, &info->names, symbol, name, address);
    if (found)
        *definition = *found;
    return found;
}

bool debug_info_has_all_definitions(const struct debug_info *info)
{
    return info->has_all_definitions;
}

uint32_t debug_info_find_within(struct debug_info *info, const struct definition *definition,
                                uint64_t address, struct arena *arena, struct location *locations,
                                const char **callee)
{
    locations[0] = (struct location){.file = ""};
    const struct debug_unit *unit = is_intact(info) ? load_unit(info, definition->unit) : NULL;
    Dwarf_Die function = definition_die(definition);
    return unit && unit->top.cu == function.cu
               ? debug_unit_find_within(unit, &function, address, &info->names, arena, locations,
                                        callee)
               : 1;
}

bool debug_info_list_callees(struct debug_info *info, const struct definition *definition,
                             struct intern_table *names)
{
    struct die_walk walk = {.path = {definition_die(definition)}, .visits_call_sites = true};
    if (!is_intact(info) || !split_unit_is_intact(definition->split) ||
        !(dwarf_hasattr(walk.path, DW_AT_call_all_calls) ||
          dwarf_hasattr(walk.path, DW_AT_GNU_all_call_sites)))
        return false;
    CLEANUP(arena_deinit) struct arena arena = {0};
    size_t count = 0;
    for (Dwarf_Die *die, origin; (die = die_walk_next(&walk));) {
        if (!die_is_call_site(die) || !die_call_origin(die, &origin))
            continue;
        if (++count > MAX_LISTED_CALLS)
            return false;
        intern_string(names, die_names_get(&info->names, &origin, &arena));
    }
    return true;
}

static void list_inlined(struct debug_info *info, const Dwarf_Die *unit, struct intern_table *names)
{
    CLEANUP(map_deinit) struct map seen = {0};
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct die_walk walk = {.path = {*unit}};
    for (Dwarf_Die *die; (die = die_walk_next(&walk));) {
        Dwarf_Attribute attribute;
        Dwarf_Die origin;
        if (dwarf_tag(die) != DW_TAG_inlined_subroutine ||
            !dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin) ||
            map_get(&seen, (uintptr_t)origin.addr, 0))
            continue;
        map_put(&seen, (uintptr_t)origin.addr, 0, true);
        intern_string(names, die_names_get(&info->names, die, &arena));
    }
}

void debug_info_list_inlined(struct debug_info *info, uint64_t deadline, struct intern_table *names)
{
    Dwarf_Die die;
    for (Dwarf_CU *unit = NULL;
         os_monotonic_time() < deadline &&
         dwarf_get_units(info->view.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;) {
        if (die.addr && has_room_for(info, &die))
            list_inlined(info, &die, names);
    }
}

static void unit_index_deinit(struct unit_index *index)
{
    range_index_deinit(&index->ranges);
    array_deinit(&index->offsets);
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    map_each (entry, &info->units)
        debug_unit_destroy(entry->pointer);
    map_deinit(&info->units);
    unit_index_deinit(&info->listed);
    unit_index_deinit(&info->unlisted);
    die_names_deinit(&info->names);
    definitions_deinit(&info->definitions);
    split_dwarf_deinit(&info->split);
    debug_view_deinit(&info->view);
    debug_view_deinit(&info->shared_view);
    debug_file_deinit(&info->shared);
    free(info);
}

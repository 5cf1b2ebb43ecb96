#include "symbol/elf/debug_unit.h"

enum {
    MAX_RANGES_READ = 4 << 20,
    MAX_CALL_SITES = 4 << 20,
};

/* A function or an inlined call that has code. Scopes count from 1 in the order of the file, so a
 * scope's number is greater than that of each scope around it. */
struct debug_scope {
    void *position;
    uint64_t start;
    uint32_t caller; /* the scope that it is inlined into, or 0 */
};

struct debug_call_site {
    uint64_t return_address; /* first, for array_count_up_to */
    void *position;
};

/* Returns the new scope's number, or 0 if it has no code. Many entries can share one long list of
 * ranges, so `budget` bounds the ranges of the whole unit. */
static uint32_t add_scope(struct debug_scopes *scopes, const struct split_unit *split,
                          Dwarf_Die *die, uint32_t caller, size_t *budget)
{
    uint32_t number = (uint32_t)scopes->list.count + 1;
    struct debug_scope scope = {.position = die->addr, .caller = caller};
    uint64_t base = 0, start, end;
    for (ptrdiff_t offset = 0; *budget; --*budget) {
        offset = split_unit_ranges(split, die, offset, &base, &start, &end);
        if (offset <= 0)
            break;
        if (die_is_live_range(start, end) &&
            range_index_add(&scopes->innermost, start, end, number))
            scope.start = scope.start ? scope.start : start;
    }
    if (!scope.start)
        return 0;
    array_push(&scopes->list, scope);
    return number;
}

/* Before DWARF 5, GNU's extension has the return address as DW_AT_low_pc. */
static void add_call_site(struct debug_scopes *scopes, Dwarf_Die *die)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr address;
    if ((dwarf_attr(die, DW_AT_call_return_pc, &attribute) ||
         dwarf_attr(die, DW_AT_low_pc, &attribute)) &&
        dwarf_formaddr(&attribute, &address) == 0 && scopes->call_sites.count < MAX_CALL_SITES)
        array_push(&scopes->call_sites, (struct debug_call_site){address, die->addr});
}

static int compare_call_sites(const void *left, const void *right)
{
    const struct debug_call_site *one = left, *other = right;
    return COMPARE(one->return_address, other->return_address);
}

/* `top` is a unit or a function. */
static void read_scopes(struct debug_scopes *scopes, const struct split_unit *split, Dwarf_Die *top)
{
    struct die_walk walk = {.path = {*top}, .visits_call_sites = true};
    size_t budget = MAX_RANGES_READ;
    uint32_t enclosing[DIE_MAX_DEPTH] = {0};
    if (dwarf_tag(top) == DW_TAG_subprogram)
        enclosing[0] = add_scope(scopes, split, top, 0, &budget);
    for (Dwarf_Die *die; (die = die_walk_next(&walk));) {
        uint32_t scope = enclosing[walk.depth - 1];
        int tag = dwarf_tag(die);
        if (tag == DW_TAG_subprogram) {
            scope = add_scope(scopes, split, die, 0, &budget);
            scopes->has_functions_without_code |=
                !scope && !dwarf_hasattr(die, DW_AT_declaration) &&
                !dwarf_hasattr(die, DW_AT_inline) && !die_has_code(die);
        } else if (tag == DW_TAG_inlined_subroutine && scope) {
            uint32_t inlined = add_scope(scopes, split, die, scope, &budget);
            scope = inlined ? inlined : scope;
        } else if (scope && die_is_call_site(die)) {
            add_call_site(scopes, die);
        }
        enclosing[walk.depth] = scope;
    }
    range_index_finish(&scopes->innermost);
    array_sort(&scopes->call_sites, compare_call_sites);
}

static void scopes_deinit(struct debug_scopes *scopes)
{
    array_deinit(&scopes->list);
    range_index_deinit(&scopes->innermost);
    array_deinit(&scopes->call_sites);
}

struct debug_unit *debug_unit_create(const struct debug_view *view, Dwarf_Die *die,
                                     struct split_unit *split)
{
    struct debug_unit *unit = heap_allocate(1, sizeof(*unit));
    unit->split = split;
    unit->offset = dwarf_dieoffset(die);
    unit->top = split ? split->die : *die;
    read_scopes(&unit->scopes, split, &unit->top);
    if (dwarf_hasattr(die, DW_AT_stmt_list))
        line_table_read(&unit->lines, view, die_number(die, DW_AT_stmt_list),
                        die_string(die, DW_AT_comp_dir));
    return unit;
}

/* The first location already has its file and line. */
static uint32_t add_functions(const struct debug_unit *unit, const struct debug_scopes *scopes,
                              uint64_t address, struct die_names *names, struct arena *arena,
                              struct location *locations, uint64_t *start)
{
    struct location *location = locations;
    uint32_t number = 0;
    if (split_unit_is_intact(unit->split))
        range_index_find(&scopes->innermost, address, &number);
    while (number) {
        const struct debug_scope *scope = &scopes->list.items[number - 1];
        Dwarf_Die die = {.addr = scope->position, .cu = unit->top.cu};
        location->function = die_names_get(names, &die, arena);
        number = scope->caller;
        if (!number) {
            *start = scope->start;
            break;
        }
        /* A call with no name, or one too many, gives its place to its caller. */
        if (location->function && location < locations + FRAME_MAX_LOCATIONS - 1)
            location++;
        *location = (struct location){
            .file = dwarf_hasattr(&die, DW_AT_call_file)
                        ? line_table_path(&unit->lines, die_number(&die, DW_AT_call_file), arena)
                        : "",
            .line = (uint32_t)die_number(&die, DW_AT_call_line),
        };
    }
    return (uint32_t)(location - locations) + 1;
}

uint32_t debug_unit_find(const struct debug_unit *unit, uint64_t address, struct die_names *names,
                         struct arena *arena, struct location *locations, uint64_t *start)
{
    *locations = (struct location){.file = ""};
    line_table_find(&unit->lines, address, arena, locations);
    return add_functions(unit, &unit->scopes, address, names, arena, locations, start);
}

/* The address is that of the call instruction's last byte. */
static const char *find_callee(const struct debug_unit *unit, const struct debug_scopes *scopes,
                               uint64_t address, struct die_names *names, struct arena *arena)
{
    size_t count = array_count_up_to(&scopes->call_sites, address + 1);
    const struct debug_call_site *site = count ? &scopes->call_sites.items[count - 1] : NULL;
    if (!site || site->return_address != address + 1 || !split_unit_is_intact(unit->split))
        return NULL;
    Dwarf_Die die = {.addr = site->position, .cu = unit->top.cu}, origin;
    return die_call_origin(&die, &origin) ? die_names_get(names, &origin, arena) : NULL;
}

const char *debug_unit_find_callee(const struct debug_unit *unit, uint64_t address,
                                   struct die_names *names, struct arena *arena)
{
    return find_callee(unit, &unit->scopes, address, names, arena);
}

bool debug_unit_has_function_at(const struct debug_unit *unit, uint64_t address)
{
    return range_index_find(&unit->scopes.innermost, address, &(uint32_t){0});
}

uint32_t debug_unit_find_within(const struct debug_unit *unit, Dwarf_Die *function,
                                uint64_t address, struct die_names *names, struct arena *arena,
                                struct location *locations, const char **callee)
{
    *locations = (struct location){.file = ""};
    if (!split_unit_is_intact(unit->split) || !die_has_code(function))
        return 1;
    CLEANUP(scopes_deinit) struct debug_scopes scopes = {0};
    read_scopes(&scopes, unit->split, function);
    /* A lone sequence belongs to the function that still has its code, if the unit has that. */
    Dwarf_Attribute attribute;
    Dwarf_Word line;
    if (line_table_count_sequences(&unit->lines, address) == 1) {
        if (scopes.list.count || !debug_unit_has_function_at(unit, address))
            line_table_find(&unit->lines, address, arena, locations);
    } else if (dwarf_formudata(dwarf_attr_integrate(function, DW_AT_decl_line, &attribute),
                               &line) == 0) {
        line_table_find_declared_at(&unit->lines, address, line, arena, locations);
    }
    *callee = find_callee(unit, &scopes, address, names, arena);
    return add_functions(unit, &scopes, address, names, arena, locations, &(uint64_t){0});
}

void debug_unit_destroy(struct debug_unit *unit)
{
    split_unit_close(unit->split);
    scopes_deinit(&unit->scopes);
    line_table_deinit(&unit->lines);
    free(unit);
}

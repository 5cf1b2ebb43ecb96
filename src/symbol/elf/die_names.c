#include "symbol/elf/die_names.h"

#include <string.h>

#include "base/buffer.h"
#include "symbol/elf/demangle.h"
#include "symbol/range_index.h"
#include "symbol/spelling.h"

enum {
    MAX_REFERENCES = 16,
    MAX_QUALIFIERS = 32,
    MAX_MEMBERS = 8 << 20,
};

struct member {
    uint64_t position; /* first, for array_count_up_to */
    void *parent;      /* the position of the namespace, type or function around it */
};

struct unit_members {
    ARRAY(struct member) members;
};

static struct unit_members *read_members(Dwarf_Die *unit)
{
    struct unit_members *found = heap_allocate(1, sizeof(*found));
    switch (die_number(unit, DW_AT_language)) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case DW_LANG_Go:
        return found;
    default:
        break;
    }
    struct die_walk walk = {.path = {*unit}};
    void *parents[DIE_MAX_DEPTH] = {NULL};
    for (Dwarf_Die *die; found->members.count < MAX_MEMBERS && (die = die_walk_next(&walk));) {
        int tag = dwarf_tag(die);
        void *parent = parents[walk.depth - 1];
        bool is_block =
            tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block;
        parents[walk.depth] = is_block ? parent : die->addr;
        if (parent && !is_block && tag != DW_TAG_inlined_subroutine)
            array_push(&found->members, (struct member){(uintptr_t)die->addr, parent});
    }
    return found;
}

static bool move_to_parent(struct die_names *names, Dwarf_Die *die)
{
    struct unit_members *unit = map_get_pointer(&names->units, (uintptr_t)die->cu, 0);
    if (!unit) {
        Dwarf_Die top;
        if (!dwarf_diecu(die, &top, NULL, NULL))
            return false;
        unit = read_members(&top);
        map_put_pointer(&names->units, (uintptr_t)die->cu, 0, unit);
    }
    size_t count = array_count_up_to(&unit->members, (uintptr_t)die->addr);
    if (!count || unit->members.items[count - 1].position != (uintptr_t)die->addr)
        return false;
    *die = (Dwarf_Die){.addr = unit->members.items[count - 1].parent, .cu = die->cu};
    return true;
}

/* Moves from an instance to its declaration. Returns the mangled name if one is on the way, and
 * otherwise the plain name or NULL. */
static const char *move_to_declaration(Dwarf_Die *die, bool *is_mangled)
{
    const char *name = NULL;
    for (int count = 0; count < MAX_REFERENCES; count++) {
        const char *symbol = die_string(die, DW_AT_linkage_name);
        symbol = symbol ? symbol : die_string(die, DW_AT_MIPS_linkage_name);
        *is_mangled = symbol && demangle_is_mangled(symbol);
        if (*is_mangled)
            return symbol;
        name = name ? name : die_string(die, DW_AT_name);
        Dwarf_Attribute reference;
        Dwarf_Die next;
        if (!(dwarf_attr(die, DW_AT_abstract_origin, &reference) ||
              dwarf_attr(die, DW_AT_specification, &reference)) ||
            !dwarf_formref_die(&reference, &next))
            break;
        *die = next;
    }
    return name;
}

const char *die_names_symbol(const Dwarf_Die *function)
{
    Dwarf_Die die = *function;
    bool is_mangled;
    return move_to_declaration(&die, &is_mangled);
}

static const char *placeholder_name(Dwarf_Die *die, const char *member)
{
    if (dwarf_tag(die) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return strncmp(member, "operator()", 10) == 0 ? "{lambda}" : "{unnamed type}";
}

const char *die_names_get(struct die_names *names, Dwarf_Die *function, struct arena *arena)
{
    const char *parts[MAX_QUALIFIERS];
    size_t count = 0;
    Dwarf_Die die = *function;
    bool is_mangled;
    do {
        const char *name = move_to_declaration(&die, &is_mangled);
        if (!name && !count)
            return NULL;
        if (!name)
            name = placeholder_name(&die, parts[count - 1]);
        parts[count++] = is_mangled ? demangle(arena, name) : name;
    } while (!is_mangled && count < MAX_QUALIFIERS && move_to_parent(names, &die));

    struct buffer text = {0};
    while (count--)
        buffer_format(&text, "%.*s%s", SPELLING_MAX_LENGTH, parts[count], count ? "::" : "");
    const char *name = arena_copy(arena, text.bytes, MIN(text.size, SPELLING_MAX_LENGTH));
    buffer_deinit(&text);
    return name;
}

void die_names_deinit(struct die_names *names)
{
    map_each (entry, &names->units) {
        struct unit_members *unit = entry->pointer;
        array_deinit(&unit->members);
        free(unit);
    }
    map_deinit(&names->units);
}

#include "symbol/elf/die.h"

static int ignore_attribute(Dwarf_Attribute *attribute, void *context)
{
    (void)attribute;
    (void)context;
    return DWARF_CB_OK;
}

const char *die_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(die, name, &attribute))
        return NULL;
    /* libdw checks that a string ends inside its unit only when it steps over it. */
    if (attribute.form == DW_FORM_string && dwarf_getattrs(die, ignore_attribute, NULL, 0) != 1)
        return NULL;
    const char *text = dwarf_formstring(&attribute);
    return text && *text ? text : NULL;
}

uint64_t die_number(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

bool die_call_origin(Dwarf_Die *site, Dwarf_Die *origin)
{
    Dwarf_Attribute attribute;
    return (dwarf_attr(site, DW_AT_call_origin, &attribute) ||
            dwarf_attr(site, DW_AT_abstract_origin, &attribute)) &&
           dwarf_formref_die(&attribute, origin) && dwarf_tag(origin) == DW_TAG_subprogram;
}

static bool may_hold_function(Dwarf_Die *die)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
    case DW_TAG_inlined_subroutine:
    case DW_TAG_lexical_block:
    case DW_TAG_try_block:
    case DW_TAG_catch_block:
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
        return true;
    default:
        return false;
    }
}

static bool step(struct die_walk *walk, bool descend)
{
    const char *last = walk->path[walk->depth].addr;
    if (descend && walk->depth + 1 < DIE_MAX_DEPTH &&
        dwarf_child(&walk->path[walk->depth], &walk->path[walk->depth + 1]) == 0) {
        walk->depth++;
        return true;
    }
    for (; walk->depth; walk->depth--) {
        /* A sibling that points back among the children would have us visit them again. */
        Dwarf_Die *die = &walk->path[walk->depth];
        if (dwarf_siblingof(die, die) == 0 && (const char *)die->addr > last)
            return true;
    }
    return false;
}

Dwarf_Die *die_walk_next(struct die_walk *walk)
{
    for (bool descend = true; step(walk, descend); descend = false) {
        Dwarf_Die *die = &walk->path[walk->depth];
        if (may_hold_function(die) || (walk->visits_call_sites && die_is_call_site(die)))
            return die;
    }
    return NULL;
}

#include "symbol/elf/definitions.h"

#include <string.h>

#include "symbol/spelling.h"

enum {
    MAX_DEFINITIONS = 1 << 20,
    MAX_NAMESAKES = 1024,
    MAX_RANGES = 64,
};

/* Better ones are greater. */
enum fit {
    FIT_OTHER_CODE,
    FIT_NO_CODE,      /* an abstract instance, or what GCC leaves of a function that it folded */
    FIT_DROPPED_CODE, /* what lld and mold leave */
    FIT_THIS_CODE,
};

/* The key (start, UINT64_MAX) counts those at that start. */
static void add_starts(struct definitions *index, Dwarf_Die *die, const struct split_unit *split)
{
    uint64_t base = 0, start, end;
    ptrdiff_t offset = 0;
    for (int count = 0; count < MAX_RANGES && index->by_start.count < MAX_DEFINITIONS; count++) {
        offset = split_unit_ranges(split, die, offset, &base, &start, &end);
        if (offset <= 0)
            break;
        if (!die_is_live_range(start, end))
            continue;
        uint64_t position = map_get(&index->by_start, start, UINT64_MAX);
        map_put(&index->by_start, start, position, index->all.count);
        map_put(&index->by_start, start, UINT64_MAX, position + 1);
    }
}

void definitions_add_unit(struct definitions *index, const Dwarf_Die *top,
                          const struct split_unit *split, Dwarf_Off unit)
{
    if (map_get(&index->added, (uintptr_t)top->addr, 0))
        return;
    map_put(&index->added, (uintptr_t)top->addr, 0, true);
    struct die_walk walk = {.path = {*top}};
    /* An assembler describes each alias as a function of its own. */
    if (die_is_assembly(&walk.path[0]))
        return;
    for (Dwarf_Die *die; index->all.count < MAX_DEFINITIONS && (die = die_walk_next(&walk));) {
        if (dwarf_tag(die) != DW_TAG_subprogram || dwarf_hasattr(die, DW_AT_declaration))
            continue;
        const char *symbol = die_names_symbol(die);
        if (!symbol)
            continue;
        uint32_t name = intern_bytes(&index->names, symbol, strnlen(symbol, SPELLING_MAX_LENGTH));
        if (name > index->latest.count)
            array_push(&index->latest, 0);
        uint32_t *latest = &index->latest.items[name - 1];
        array_push(&index->all, (struct definition){die->addr, die->cu, split, unit, *latest});
        *latest = (uint32_t)index->all.count;
        if (index->keeps_starts)
            add_starts(index, die, split);
    }
}

static enum fit fit_of(const struct definition *definition, uint64_t address)
{
    Dwarf_Die die = definition_die(definition);
    enum fit fit = die_has_code(&die) ? FIT_DROPPED_CODE : FIT_NO_CODE;
    uint64_t base = 0, start, end;
    ptrdiff_t offset = 0;
    for (int count = 0; count < MAX_RANGES; count++) {
        offset = split_unit_ranges(definition->split, &die, offset, &base, &start, &end);
        if (offset <= 0)
            break;
        if (!die_is_live_range(start, end))
            continue;
        if (address >= start && address < end)
            return FIT_THIS_CODE;
        fit = FIT_OTHER_CODE;
    }
    return fit;
}

static bool is_called(const struct definition *definition, struct die_names *names,
                      const char *name)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    Dwarf_Die die = definition_die(definition);
    return strcmp(die_names_get(names, &die, &arena) ?: "", name) == 0;
}

/* With `name`, the key is only a part of it. */
static const struct definition *find_best(struct definitions *index, const char *key,
                                          struct die_names *names, const char *name,
                                          uint64_t address)
{
    const struct definition *best = NULL;
    enum fit best_fit = FIT_OTHER_CODE;
    uint32_t key_number = intern_find(&index->names, key);
    uint32_t number = key_number ? index->latest.items[key_number - 1] : 0;
    for (int count = 0; number && count < MAX_NAMESAKES; count++) {
        const struct definition *definition = &index->all.items[number - 1];
        enum fit fit =
            split_unit_is_intact(definition->split) ? fit_of(definition, address) : FIT_OTHER_CODE;
        if (fit > best_fit && (!name || is_called(definition, names, name))) {
            best = definition;
            best_fit = fit;
        }
        number = definition->next;
    }
    return best;
}

const struct definition *definitions_find(struct definitions *index, struct die_names *names,
                                          const char *symbol, const char *name, uint64_t address)
{
    size_t length = strnlen(symbol, SPELLING_MAX_LENGTH);
    AUTO_FREE char *plain =
        heap_format("%.*s", (int)spelling_without_clone_suffix(symbol, length), symbol);
    /* GCC gives no linkage name to a static function of C++. */
    const char *colon = strrchr(name, ':');
    return find_best(index, plain, names, NULL, address)
               ?: find_best(index, colon ? colon + 1 : name, names, name, address);
}

const struct definition *definitions_at(const struct definitions *index, uint64_t start,
                                        size_t position)
{
    uint64_t number = map_get(&index->by_start, start, position);
    const struct definition *definition = number ? &index->all.items[number - 1] : NULL;
    return definition && split_unit_is_intact(definition->split) ? definition : NULL;
}

void definitions_deinit(struct definitions *index)
{
    map_deinit(&index->by_start);
    intern_deinit(&index->names);
    array_deinit(&index->latest);
    array_deinit(&index->all);
    map_deinit(&index->added);
}

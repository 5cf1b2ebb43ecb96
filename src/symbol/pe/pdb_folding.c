#include "symbol/pe/pdb_folding.h"

#include <string.h>

#include "symbol/pe/decoration.h"
#include "symbol/shared_name.h"
#include "symbol/spelling.h"

typedef ARRAY(const char *) name_list;

/* These two return how many more there are than were read. */
static uint32_t add_records(struct pdb_names *names, uint64_t cv_address, struct arena *arena,
                            name_list *list)
{
    size_t count;
    const struct pdb_fold *records = pdb_folds_find(&names->folds, cv_address, &count);
    for (size_t index = 0; index < MIN(count, FRAME_MAX_SHARERS); index++)
        array_push(
            list, decoration_demangle(arena, pdb_folds_name(&names->folds, &records[index]) ?: ""));
    return (uint32_t)(count - list->count);
}

/* A name of C may also be an alias, from assembly code or from /alternatename. */
static uint32_t add_publics(struct pdb_names *names, uint64_t cv_address, bool takes_c,
                            struct arena *arena, name_list *list)
{
    uint32_t index = pdb_publics_count_up_to(&names->publics, cv_address - 1);
    uint32_t end = pdb_publics_count_up_to(&names->publics, cv_address);
    for (int read = 0; index < end && read < FRAME_MAX_SHARERS; index++, read++) {
        struct pdb_public symbol = pdb_publics_get(&names->publics, index);
        /* A vector deleting destructor is a weak alias of the scalar one, unless it is needed. */
        if (symbol.cv_address == cv_address && symbol.is_function &&
            (takes_c || *symbol.name == '?') && strncmp(symbol.name, "??_E", 4) != 0)
            array_push(list, decoration_remove(arena, symbol.name, pdb_names_is_x86(names)));
    }
    return end > index ? end - index : 0;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static void keep_distinct(name_list *list, bool may_hold_aliases)
{
    array_sort(list, compare_names);
    size_t count = 0;
    array_each (name, list) {
        bool is_alias = !**name;
        for (size_t index = 0; index < count && !is_alias; index++)
            is_alias = strcmp(*name, list->items[index]) == 0 ||
                       (may_hold_aliases && spelling_suggests_alias(*name, list->items[index]));
        if (!is_alias)
            list->items[count++] = *name;
    }
    list->count = count;
}

void pdb_folding_apply(struct pdb_names *names, bool has_record, struct arena *arena,
                       struct frame_name *name)
{
    uint64_t cv_address = pdb_sections_code_address(&names->sections, (uint32_t)name->start);
    if (!cv_address)
        return;
    /* The linker folds only COMDAT sections. A public PDB may not list the sections. */
    const struct pdb_extent *run = pdb_extents_find(&names->modules.contributions, cv_address);
    if (run && !run->is_comdat)
        return;
    AUTO_ARRAY name_list list = {0};
    uint32_t unread = add_records(names, cv_address, arena, &list);
    keep_distinct(&list, false);
    if (list.count < 2) {
        /* A record and a public symbol spell one function differently, so they are not mixed. */
        list.count = 0;
        bool records_decide = has_record && names->folds.is_complete;
        unread = add_publics(names, cv_address, run && !records_decide, arena, &list);
        keep_distinct(&list, true);
    }
    if (list.count < 2)
        return;
    uint32_t count = (uint32_t)list.count;
    struct frame_name *functions = arena_allocate(arena, count * sizeof(*functions));
    for (uint32_t index = 0; index < count; index++)
        functions[index] = shared_name_bare(list.items[index], name->start, arena);
    shared_name_set(name, functions, count, count + unread, arena);
}

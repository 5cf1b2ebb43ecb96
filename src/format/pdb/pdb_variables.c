/* The records are DATASYM32 and PUBSYM32, in microsoft-pdb's include/cvinfo.h. */
#include "format/pdb/pdb_variables.h"

#include "format/pdb/codeview.h"

enum {
    S_LDATA32 = 0x110c,
    S_GDATA32 = 0x110d,
    S_PUB32 = 0x110e,
    PUBLIC_IS_CODE = 3,
};

/* Of those at one address, the one with its name from the source comes last. */
static int compare_variables(const void *left, const void *right)
{
    const struct pdb_variable *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(b->is_decorated, a->is_decorated);
}

static void read_all(struct pdb_variables *self, struct cursor records, pdb_variable_list *list)
{
    array_reserve(list, 1);
    while (records.left && !records.failed) {
        struct codeview_record record = codeview_next(&records);
        uint32_t type_or_flags = cursor_u32(&record.body);
        bool is_public = record.kind == S_PUB32 && !(type_or_flags & PUBLIC_IS_CODE);
        if (!is_public && record.kind != S_LDATA32 && record.kind != S_GDATA32)
            continue;
        uint64_t cv_address = codeview_read_address(&record.body);
        const char *name = cursor_string(&record.body);
        if (*name)
            array_push(list, (struct pdb_variable){cv_address,
                                                   arena_copy(&self->names, name, strlen(name)),
                                                   is_public});
    }
    array_sort(list, compare_variables);
}

static const struct pdb_variable *find_nearest(const pdb_variable_list *list, uint64_t start,
                                               uint64_t cv_address)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].address <= cv_address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && list->items[low - 1].address >= start ? &list->items[low - 1] : NULL;
}

/* `run` is the contribution that holds the address, or NULL. */
static const struct pdb_variable *find_in(struct pdb_variables *variables,
                                          const struct pdb_extent *run, uint64_t cv_address)
{
    struct pdb_modules *modules = variables->modules;
    struct pdb_file *file = modules->file;
    if (!variables->by_module) {
        variables->by_module = heap_allocate(modules->list.count + 1, sizeof(pdb_variable_list));
        read_all(variables, pdb_file_stream(file, pdb_file_dbi(file)->symbols_stream),
                 &variables->global);
    }
    if (!run)
        return find_nearest(&variables->global, cv_address, cv_address);
    pdb_variable_list *own = &variables->by_module[run->value];
    if (!own->items) {
        const struct pdb_module *module = &modules->list.items[run->value];
        struct cursor stream = pdb_file_stream(file, module->stream);
        struct cursor records = cursor_slice(&stream, module->symbols_size);
        cursor_u32(&records); /* the signature */
        read_all(variables, records, own);
    }
    const struct pdb_variable *global = find_nearest(&variables->global, run->start, cv_address);
    return find_nearest(own, global ? global->address : run->start, cv_address) ?: global;
}

const struct pdb_variable *pdb_variables_find(struct pdb_variables *variables, uint64_t cv_address)
{
    return find_in(variables, pdb_extents_find(&variables->modules->data_contributions, cv_address),
                   cv_address);
}

bool pdb_variables_is_declared_at(struct pdb_variables *variables, uint64_t cv_address)
{
    const struct pdb_variable *variable = find_in(
        variables, pdb_extents_find(&variables->modules->contributions, cv_address), cv_address);
    return variable && variable->address == cv_address && !variable->is_decorated;
}

void pdb_variables_deinit(struct pdb_variables *variables)
{
    for (size_t index = 0; variables->by_module && index < variables->modules->list.count; index++)
        array_deinit(&variables->by_module[index]);
    free(variables->by_module);
    array_deinit(&variables->global);
    arena_deinit(&variables->names);
}

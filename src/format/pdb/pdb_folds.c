#include "format/pdb/pdb_folds.h"

enum {
    MAX_SYMBOL_BYTES = 256 << 20,
};

static int compare_records(const void *left, const void *right)
{
    const struct pdb_fold *one = left, *other = right;
    return COMPARE(one->start, other->start) ?: COMPARE(one->stream, other->stream)
               ?: COMPARE(one->offset, other->offset);
}

static void add_module(struct pdb_folds *folds, const struct pdb_module *module)
{
    struct pdb_extents found = {0};
    pdb_functions_list(pdb_file_read(folds->modules->file, module->stream, 0, module->symbols_size,
                                     &folds->scratch),
                       &found);
    array_each (run, &found.runs) {
        if (run->size)
            array_push(&folds->records, (struct pdb_fold){run->start, module->stream, run->value});
    }
    array_deinit(&found.runs);
}

static void load(struct pdb_folds *folds)
{
    folds->is_loaded = true;
    uint64_t size = 0;
    array_each (module, &folds->modules->list)
        size += module->symbols_size;
    folds->is_complete = size <= MAX_SYMBOL_BYTES;
    if (!folds->is_complete)
        return;
    array_each (module, &folds->modules->list)
        add_module(folds, module);
    buffer_deinit(&folds->scratch);
    array_sort(&folds->records, compare_records);
    struct pdb_fold *records = folds->records.items;
    size_t kept = 0;
    for (size_t index = 0; index < folds->records.count; index++) {
        uint64_t start = records[index].start;
        if ((kept && records[kept - 1].start == start) ||
            (index + 1 < folds->records.count && records[index + 1].start == start))
            records[kept++] = records[index];
    }
    folds->records.count = kept;
}

const struct pdb_fold *pdb_folds_find(struct pdb_folds *folds, uint64_t cv_address, size_t *count)
{
    if (!folds->is_loaded)
        load(folds);
    size_t first = cv_address ? array_count_up_to(&folds->records, cv_address - 1) : 0;
    *count = array_count_up_to(&folds->records, cv_address) - first;
    return *count ? &folds->records.items[first] : NULL;
}

const char *pdb_folds_name(struct pdb_folds *folds, const struct pdb_fold *record)
{
    const struct pdb_file *file = folds->modules->file;
    struct cursor length =
        pdb_file_read(file, record->stream, record->offset, sizeof(uint16_t), &folds->scratch);
    uint64_t size = sizeof(uint16_t) + cursor_u16(&length);
    return pdb_functions_name(
        pdb_file_read(file, record->stream, record->offset, size, &folds->scratch));
}

void pdb_folds_deinit(struct pdb_folds *folds)
{
    array_deinit(&folds->records);
    buffer_deinit(&folds->scratch);
}

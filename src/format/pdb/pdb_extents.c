#include "format/pdb/pdb_extents.h"

static int compare_runs(const void *left, const void *right)
{
    const struct pdb_extent *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->value, b->value);
}

void pdb_extents_sort(struct pdb_extents *extents)
{
    array_sort(&extents->runs, compare_runs);
    size_t kept = 0;
    array_each (run, &extents->runs) {
        if (run->size && (!kept || extents->runs.items[kept - 1].start != run->start))
            extents->runs.items[kept++] = *run;
    }
    extents->runs.count = kept;
}

static int compare_address(const void *key, const void *item)
{
    uint64_t cv_address = *(const uint64_t *)key;
    const struct pdb_extent *run = item;
    return cv_address < run->start ? -1 : cv_address - run->start >= run->size;
}

const struct pdb_extent *pdb_extents_find(const struct pdb_extents *extents, uint64_t cv_address)
{
    if (!extents->runs.count)
        return NULL;
    return bsearch(&cv_address, extents->runs.items, extents->runs.count, sizeof(struct pdb_extent),
                   compare_address);
}

/* The records of functions, in any module, that start where another does. The linker keeps the
 * record of each function that it folds. */
#pragma once

#include "format/pdb/pdb_modules.h"

struct pdb_fold {
    uint64_t start; /* first, for array_count_up_to */
    uint32_t stream;
    uint32_t offset;
};

/* Set `modules`, which it borrows, and zero the rest. It reads them when it is first asked. */
struct pdb_folds {
    const struct pdb_modules *modules;
    bool is_loaded;
    bool is_complete; /* false if the modules' symbols are too many to read */
    ARRAY(struct pdb_fold) records;
    struct buffer scratch;
};

/* Those at the address: none, or at least two. */
const struct pdb_fold *pdb_folds_find(struct pdb_folds *folds, uint64_t cv_address, size_t *count);

/* It lasts until the next call. NULL if the record has none. */
const char *pdb_folds_name(struct pdb_folds *folds, const struct pdb_fold *record);

void pdb_folds_deinit(struct pdb_folds *folds);

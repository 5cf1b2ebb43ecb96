/* What can be said of a fact, such as its module: the things that -group-by and -filter name. */
#pragma once

#include "vtune/dataset.h"
#include "vtune/sheet.h"

enum trait {
    TRAIT_NONE,
    /* These depend on the function alone: */
    TRAIT_FUNCTION,
    TRAIT_FULL_FUNCTION,
    TRAIT_MODULE,
    TRAIT_MODULE_PATH,
    TRAIT_FUNCTION_FILE,
    TRAIT_START,

    TRAIT_FILE,
    TRAIT_FILE_PATH,
    TRAIT_LINE,
    TRAIT_PROCESS,
    TRAIT_PID,
    TRAIT_THREAD,
    TRAIT_TID,
    TRAIT_OBJECT,
    TRAIT_COUNT,
};

/* A value of -group-by. Each list ends at the first TRAIT_NONE. */
struct grouping {
    const char *name;
    enum trait keys[3];    /* come before the measures; -filter looks at the last */
    enum trait details[5]; /* and these after them */
};

/* `name` may also be its column's title. */
MUST_CHECK struct error *grouping_find(const char *flag, const char *name,
                                       const struct grouping **grouping);
const struct grouping *grouping_of_functions(void);

/* A name on each line. */
void grouping_list(struct buffer *text);

const char *trait_title(enum trait trait);
struct sheet_column *trait_add_column(struct sheet *sheet, enum trait trait);

/* Its text may lie in `scratch`. */
struct sheet_cell trait_of(const struct dataset *dataset, const struct fact *fact, enum trait trait,
                           struct buffer *scratch);

/* For one that depends on the function alone. The text lives as long as the sheet. */
struct sheet_cell trait_of_call(const struct dataset *dataset, uint32_t call, enum trait trait,
                                struct sheet *sheet);

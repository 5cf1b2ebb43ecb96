/* What can be said of a measurement, such as its module: the things that -group-by and -filter
 * name. */
#pragma once

#include "vtune/columns.h"
#include "vtune/dataset.h"

enum field {
    FIELD_NONE,
    /* These depend on the function alone: */
    FIELD_FUNCTION,
    FIELD_FULL_FUNCTION,
    FIELD_MODULE,
    FIELD_MODULE_PATH,
    FIELD_FUNCTION_FILE,
    FIELD_START,

    FIELD_FILE,
    FIELD_FILE_PATH,
    FIELD_LINE,
    FIELD_PROCESS,
    FIELD_PID,
    FIELD_THREAD,
    FIELD_TID,
    FIELD_OBJECT,
    FIELD_COUNT,
};

/* A value of -group-by. Each list ends at the first FIELD_NONE. */
struct grouping {
    const char *name;
    enum field keys[3];    /* come before the measures; -filter looks at the last */
    enum field details[5]; /* and these after them */
};

/* `name` may also be its column's title. */
MUST_CHECK struct error *grouping_find(const char *flag, const char *name,
                                       const struct grouping **grouping);
const struct grouping *grouping_of_functions(void);

/* A name on each line. */
void grouping_list(struct buffer *text);

const char *field_title(enum field field);

struct field_value {
    const char *text;
    uint64_t number; /* by which an address, a line or an id sorts */
};

/* Its text may lie in `scratch`. For a field that depends on the function alone, only the
 * measurement's `call` is read. */
struct field_value field_of(const struct dataset *dataset, const struct measurement *measurement,
                            enum field field, struct buffer *scratch);
void field_add_cell(struct table *table, const struct dataset *dataset,
                    const struct measurement *measurement, enum field field);

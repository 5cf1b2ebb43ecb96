/* Every reason to distrust a recording's figures. The summary, in all its formats, and `diff` take
 * them from here, so a new one needs only an entry in the list in caveats.c. */
#pragma once

#include "report/query.h"

struct caveat {
    const char *kind;  /* a stable word for scripts */
    bool has_own_line; /* the summary says it among its measures, and so not as a warning */
    char *text;
};

typedef ARRAY(struct caveat) caveat_list;

/* Of a query that was analysed. The caller owns the result. */
caveat_list caveats_of(const struct query *query);
void caveats_deinit(caveat_list *caveats);

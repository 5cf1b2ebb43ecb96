/* What each thread was doing at the recording's end, in a dump's words and order. */
#pragma once

#include "export/page/names.h"
#include "report/query.h"

/* Appends the table "states", which is empty if the recording has none. */
void page_states_write(struct page_names *names, const struct query *query, struct buffer *tables);

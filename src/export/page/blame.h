/* The page's table of blame transfers (wait_chains.h), which it adds up under its own filters to
 * get each lock's holders. A wait in a long queue has a row for every thread ahead of it, so past a
 * limit, short rows that are close in time and otherwise equal are merged. */
#pragma once

#include "analysis/filter.h"
#include "base/buffer.h"
#include "base/map.h"

/* `cause` is a row of the page's "causes", and `from` and `to` are rows of its "holders". */
struct page_blame_row {
    struct time_range range;
    uint64_t weight;
    uint32_t cause;
    uint32_t from;
    uint32_t to;
};

/* Initialise the first two fields, and zero the rest. It borrows the filter. */
struct page_blame {
    const struct filter *filter;
    uint64_t duration; /* of all that the page covers */
    ARRAY(struct page_blame_row) rows;
    struct map merged; /* ((cause, from), (to, bin of time)) -> its row, from 1 */
};

void page_blame_add(struct page_blame *blame, struct page_blame_row row);

/* Appends the table, and frees the storage. */
void page_blame_finish(struct page_blame *blame, struct buffer *tables);

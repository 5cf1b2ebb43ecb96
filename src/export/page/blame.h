/* The page's table of blame that passes from one holder of a lock to another. Each wait in a long
 * queue has a row for every thread before it, so past a limit, short rows that differ only a little
 * in time are merged. Start from the first two fields. */
#pragma once

#include "analysis/filter.h"
#include "base/buffer.h"
#include "base/map.h"

/* The numbers are those of the page's tables. */
struct page_blame_row {
    struct time_range range;
    uint64_t weight;
    uint32_t cause;
    uint32_t from;
    uint32_t to;
};

struct page_blame {
    const struct filter *filter;
    uint64_t duration; /* of all that the page covers */
    ARRAY(struct page_blame_row) rows;
    struct map merged; /* ((cause, from), (to, bin of time)) -> its row, from 1 */
};

void page_blame_add(struct page_blame *blame, struct page_blame_row row);

/* Appends the table, and frees the storage. */
void page_blame_finish(struct page_blame *blame, struct buffer *tables);

#include "export/page/blame.h"

#include "export/page/table.h"

enum {
    MAX_UNMERGED_ROWS = 1 << 16,
    TIME_BINS = 1000,
};

/* Refuses to span a gap between the filter's ranges, since the page would drop the weight there. */
static bool merge(const struct page_blame *blame, struct page_blame_row *into,
                  const struct page_blame_row *row)
{
    struct time_range both = {MIN(into->range.from, row->range.from),
                              MAX(into->range.to, row->range.to)};
    if (filter_overlap(blame->filter, both.from, both.to - both.from) < both.to - both.from)
        return false;
    into->range = both;
    into->weight += row->weight;
    return true;
}

void page_blame_add(struct page_blame *blame, struct page_blame_row row)
{
    uint64_t width = blame->duration / TIME_BINS;
    if (blame->rows.count >= MAX_UNMERGED_ROWS && row.range.to - row.range.from < width) {
        uint64_t first = (uint64_t)row.cause << 32 | row.from;
        uint64_t second = (uint64_t)row.to << 32 ^ row.range.from / width;
        uint64_t number = map_get(&blame->merged, first, second);
        if (number && blame->rows.items[number - 1].to == row.to &&
            merge(blame, &blame->rows.items[number - 1], &row))
            return;
        map_put(&blame->merged, first, second, blame->rows.count + 1);
    }
    array_push(&blame->rows, row);
}

/* As for a span, a weight that equals the length is stored as 0. */
void page_blame_finish(struct page_blame *blame, struct buffer *tables)
{
    struct page_table table = {.name = "blame",
                               {"+time", "length", "weight", "cause", "from", "to"}};
    array_each (row, &blame->rows) {
        uint64_t length = row->range.to - row->range.from;
        PAGE_ADD(&table, row->range.from, length, row->weight == length ? 0 : row->weight,
                 row->cause, row->from, row->to);
    }
    page_table_finish(&table, tables);
    array_deinit(&blame->rows);
    map_deinit(&blame->merged);
}

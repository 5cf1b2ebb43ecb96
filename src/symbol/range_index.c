#include "symbol/range_index.h"

#include <string.h>

enum {
    MAX_RANGES = 4 << 20
};

bool range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
    if (index->ranges.count >= MAX_RANGES)
        return false;
    array_push(&index->ranges, (struct range){start, end, value});
    return true;
}

/* The ranges that have started are a binary heap, with the greatest value on top. */
static void open_range(struct range_index *open, struct range range)
{
    array_push(&open->ranges, range);
    struct range *heap = open->ranges.items;
    size_t at = open->ranges.count - 1;
    for (; at && heap[(at - 1) / 2].value < range.value; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = range;
}

static void close_top_range(struct range_index *open)
{
    struct range *heap = open->ranges.items;
    size_t count = --open->ranges.count, at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && heap[child + 1].value > heap[child].value;
        if (heap[child].value <= heap[count].value)
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
}

static int compare_starts(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return COMPARE(a->start, b->start);
}

void range_index_finish(struct range_index *index)
{
    array_sort(&index->ranges, compare_starts);
    struct range_index open = {0}, disjoint = {0};
    uint64_t at = 0;
    for (size_t next = 0; next < index->ranges.count || open.ranges.count;) {
        uint64_t limit = next < index->ranges.count ? index->ranges.items[next].start : UINT64_MAX;
        if (open.ranges.count && open.ranges.items[0].end <= at) {
            close_top_range(&open);
        } else if (open.ranges.count && at < limit) {
            struct range top = open.ranges.items[0];
            uint64_t end = MIN(top.end, limit);
            array_push(&disjoint.ranges, (struct range){at, end, top.value});
            at = end;
        } else {
            open_range(&open, index->ranges.items[next++]);
            at = limit;
        }
    }
    range_index_deinit(&open);
    range_index_deinit(index);
    *index = disjoint;
}

bool range_index_find(const struct range_index *index, uint64_t address, uint32_t *value)
{
    size_t count = array_count_up_to(&index->ranges, address);
    if (!count || address >= index->ranges.items[count - 1].end)
        return false;
    *value = index->ranges.items[count - 1].value;
    return true;
}

void range_index_deinit(struct range_index *index)
{
    array_deinit(&index->ranges);
}

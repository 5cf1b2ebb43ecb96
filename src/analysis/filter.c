#include "analysis/filter.h"

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct time_range *)left)->from,
                   ((const struct time_range *)right)->from);
}

void filter_add_time(struct filter *filter, struct time_range range)
{
    array_push(&filter->times, range);
    array_sort(&filter->times, compare_ranges);
    struct time_range *last = filter->times.items;
    array_each (next, &filter->times) {
        if (next->from <= last->to)
            last->to = MAX(last->to, next->to);
        else
            *++last = *next;
    }
    filter->times.count = (size_t)(last - filter->times.items) + 1;
}

struct time_range filter_trim(const struct filter *filter, uint64_t time, uint64_t length)
{
    struct time_range range = {time, time + MIN(length, UINT64_MAX - time)};
    if (filter->times.count) {
        range.from = MAX(range.from, filter->times.items[0].from);
        range.to = MIN(range.to, filter->times.items[filter->times.count - 1].to);
    }
    return range;
}

uint64_t filter_overlap(const struct filter *filter, uint64_t time, uint64_t length)
{
    struct time_range whole = filter_trim(filter, time, length);
    uint64_t overlap = filter->times.count ? 0 : length;
    array_each (range, &filter->times) {
        uint64_t from = MAX(whole.from, range->from);
        uint64_t to = MIN(whole.to, range->to);
        overlap += from < to ? to - from : 0;
    }
    return overlap;
}

bool filter_keeps_time(const struct filter *filter, uint64_t time)
{
    array_each (range, &filter->times) {
        if (time >= range->from && time < range->to)
            return true;
    }
    return !filter->times.count;
}

void filter_deinit(struct filter *filter)
{
    for (size_t subject = 0; subject < FILTER_SUBJECT_COUNT; subject++)
        array_deinit(&filter->patterns[subject]);
    array_deinit(&filter->times);
}

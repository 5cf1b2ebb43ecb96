#include "analysis/filter.h"

const char *const filter_subject_names[FILTER_SUBJECT_COUNT] = {
    [FILTER_PROCESS] = "process",
    [FILTER_THREAD] = "thread",
    [FILTER_MODULE] = "module",
    [FILTER_FUNCTION] = "function",
};

const char *const filter_frames_names[FILTER_FRAMES_COUNT] = {
    [FILTER_FRAMES_ALL] = "all",
    [FILTER_FRAMES_USER] = "user",
    [FILTER_FRAMES_USER_PLUS_ONE] = "user-plus-one",
};

static int compare_ranges(const void *left, const void *right)
{
    return COMPARE(((const struct time_range *)left)->from,
                   ((const struct time_range *)right)->from);
}

/* Joins the ranges that touch, and drops the empty ones unless there is no other. They are sorted.
 */
static void join_ranges(struct filter *filter)
{
    struct time_range *last = filter->times.items;
    array_each (next, &filter->times) {
        if (last->from == last->to)
            *last = *next;
        else if (next->from <= last->to)
            last->to = MAX(last->to, next->to);
        else if (next->from < next->to)
            *++last = *next;
    }
    filter->times.count = (size_t)(last - filter->times.items) + 1;
}

void filter_add_time(struct filter *filter, struct time_range range)
{
    array_push(&filter->times, range);
    array_sort(&filter->times, compare_ranges);
    join_ranges(filter);
}

static uint64_t without_pause(uint64_t time, struct run_pause pause)
{
    return time > pause.time && time != UINT64_MAX ? time - MIN(pause.length, time - pause.time)
                                                   : time;
}

void filter_remove_pause(struct filter *filter, struct run_pause pause)
{
    array_each (range, &filter->times)
        *range =
            (struct time_range){without_pause(range->from, pause), without_pause(range->to, pause)};
    if (filter->times.count)
        join_ranges(filter);
}

struct time_range filter_trim(const struct filter *filter, uint64_t time, uint64_t length)
{
    struct time_range range = {time, saturating_add(time, length)};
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

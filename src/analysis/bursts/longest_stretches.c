#include "analysis/bursts/longest_stretches.h"

struct collector {
    struct stretch_sink sink;
    uint32_t *numbers; /* of the rows from 1, by function */
    function_stretch_rows rows;
};

static void add_stretch(struct stretch_sink *sink, const struct stretch *stretch)
{
    struct collector *collector = CONTAINER_OF(sink, struct collector, sink);
    uint32_t *number = &collector->numbers[stretch->function];
    if (stretch->function == FUNCTION_ROOT)
        return;
    if (!*number) {
        array_push(&collector->rows, (struct function_stretches){0});
        *number = (uint32_t)collector->rows.count;
    }
    struct function_stretches *row = &collector->rows.items[*number - 1];
    row->count++;
    row->time += stretch_length(stretch);
    row->kept = stretches_keep_longest(row->longest, row->kept, KEPT_STRETCHES, stretch);
}

static int compare_rows(const void *left, const void *right)
{
    const struct stretch *one = ((const struct function_stretches *)left)->longest;
    const struct stretch *other = ((const struct function_stretches *)right)->longest;
    return stretch_compare_depth(one, other) ?: COMPARE(one->function, other->function);
}

function_stretch_rows longest_stretches_of(struct stretch_walker *walker)
{
    AUTO_FREE uint32_t *numbers =
        heap_allocate(walker->activity->profile->catalog.functions.count, sizeof(*numbers));
    struct collector collector = {{add_stretch}, .numbers = numbers};
    array_each (group, &walker->activity->groups)
        stretches_walk(walker, group, &collector.sink);
    array_sort(&collector.rows, compare_rows);
    return collector.rows;
}

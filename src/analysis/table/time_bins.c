#include "analysis/table/time_bins.h"

#include "os/os.h"

static void add(struct time_bins *bins, const struct sample_group *group)
{
    group_by_add(&bins->index, &bins->groups, group, group_by_hash(group));
}

static void extend_to(struct time_bins *bins, uint64_t last_time)
{
    if (last_time < bins->length)
        return;
    bins->length = last_time + 1;
    unsigned doublings = 0;
    for (; last_time / bins->width >= TIME_BINS_MAX; doublings++)
        bins->width *= 2;
    if (!doublings)
        return;
    /* Merging never needs more groups, so it can be done in place. */
    size_t count = bins->groups.count;
    bins->groups.count = 0;
    group_by_deinit(&bins->index);
    for (size_t position = 0; position < count; position++) {
        struct sample_group group = bins->groups.items[position];
        group.bin = (uint8_t)((uint64_t)group.bin >> doublings);
        add(bins, &group);
    }
}

static bool is_weighed(const struct row_sink *sink, const struct metric *metric)
{
    (void)sink;
    return metric->is_weighed;
}

/* A row with a duration is spread over its bins, and counts as a sample in the first. */
static void add_row(struct row_sink *sink, const struct metric *metric,
                    const struct sample_row *row)
{
    struct time_bins *bins = CONTAINER_OF(sink, struct time_bins, sink);
    if (!row->value)
        return;
    uint64_t extent = MAX(row->duration, 1);
    uint64_t from = filter_overlap(bins->filter, 0, row->time);
    uint64_t kept = MIN(filter_overlap(bins->filter, row->time, extent), UINT64_MAX - from);
    if (!kept)
        return;
    extend_to(bins, from + kept - 1);
    struct sample_group group = metric->groups.items[row->group];
    group.flags = 0;
    if (group.attributes) {
        uint32_t *shared =
            &bins->attributes_by_kind[sample_table_attributes(bins->table, &group)->kind];
        group.attributes = *shared = *shared ?: group.attributes;
    }
    for (uint64_t done = 0, given = 0; done < kept; given += group.cost.weight) {
        uint64_t at = from + done;
        group.bin = (uint8_t)(at / bins->width);
        group.cost.samples = !done && row->is_sample;
        done += MIN(kept - done, bins->width - at % bins->width);
        group.cost.weight =
            (done == extent ? row->value : (uint64_t)((__uint128_t)row->value * done / extent)) -
            given;
        add(bins, &group);
    }
}

void time_bins_init(struct time_bins *bins, const struct sample_table *table,
                    const struct filter *filter)
{
    *bins = (struct time_bins){{is_weighed, add_row}, table, filter, .width = MICROSECOND};
}

void time_bins_finish(struct time_bins *bins)
{
    uint64_t length = filter_overlap(bins->filter, 0, bins->table->recording.progress.duration);
    if (length)
        extend_to(bins, length - 1);
    group_by_deinit(&bins->index);
}

void time_bins_deinit(struct time_bins *bins)
{
    array_deinit(&bins->groups);
    group_by_deinit(&bins->index);
}

uint64_t time_bins_duration(const struct time_bins *bins, uint32_t bin)
{
    if (bin > bins->length / bins->width)
        return 0;
    return MIN(bins->width, bins->length - bin * bins->width);
}

#include "analysis/table/load_totals.h"

enum {
    MAX_IDLE_FRACTION = 10, /* of the capacity, in a stretch that counts as saturated */
    MAX_KEPT_NEIGHBOURS = 1 << 16,
};

static void add_part(uint64_t *total, uint64_t amount, uint64_t overlap, uint64_t length)
{
    *total = saturating_add(*total, (uint64_t)((__uint128_t)amount * overlap / length));
}

/* NULL if there is no room for another. */
static struct neighbour *find_neighbour(struct load_totals *totals, const struct neighbour *wanted)
{
    bool is_full = totals->neighbours.count == MAX_KEPT_NEIGHBOURS;
    uint32_t name = is_full ? intern_find(&totals->names, wanted->name)
                            : intern_string(&totals->names, wanted->name);
    uint64_t position = map_get(&totals->positions, wanted->pid, name);
    if (!position && !is_full) {
        array_push(&totals->neighbours,
                   (struct neighbour){intern_get(&totals->names, name), .pid = wanted->pid});
        position = totals->neighbours.count;
        map_put(&totals->positions, wanted->pid, name, position);
    }
    return position ? &totals->neighbours.items[position - 1] : NULL;
}

void load_totals_add(struct load_totals *totals, const struct cpu_load *load,
                     const struct filter *filter)
{
    uint64_t overlap = filter_overlap(filter, load->time, load->length);
    if (!overlap)
        return;
    uint64_t capacity = load->amounts[LOAD_CAPACITY];
    bool is_saturated =
        capacity && load->amounts[LOAD_BUSY] >= capacity - capacity / MAX_IDLE_FRACTION;
    totals->length = saturating_add(totals->length, overlap);
    for (size_t index = 0; index < LOAD_AMOUNT_COUNT; index++) {
        add_part(&totals->amounts[index], load->amounts[index], overlap, load->length);
        if (is_saturated)
            add_part(&totals->saturated[index], load->amounts[index], overlap, load->length);
    }
    for (size_t index = 0; is_saturated && index < MAX_NEIGHBOURS; index++) {
        const struct neighbour *neighbour = &load->neighbours[index];
        struct neighbour *sum = neighbour->time ? find_neighbour(totals, neighbour) : NULL;
        if (sum)
            add_part(&sum->time, neighbour->time, overlap, load->length);
    }
}

void load_totals_deinit(struct load_totals *totals)
{
    array_deinit(&totals->neighbours);
    map_deinit(&totals->positions);
    intern_deinit(&totals->names);
}

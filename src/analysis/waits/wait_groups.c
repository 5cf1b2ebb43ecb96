#include "analysis/waits/wait_groups.h"

struct keyed_item {
    struct wait_group_key key;
    const struct wait_item *item;
};

static int compare_keys(struct wait_group_key one, struct wait_group_key other)
{
    return one.first != other.first ? COMPARE(one.first, other.first)
                                    : COMPARE(one.second, other.second);
}

static int compare_items(const void *left, const void *right)
{
    const struct keyed_item *one = left;
    const struct keyed_item *other = right;
    int order = compare_keys(one->key, other->key);
    if (!order)
        order = COMPARE(other->item->sum.weight, one->item->sum.weight);
    return order ? order : COMPARE(one->item, other->item);
}

static int compare_groups(const void *left, const void *right)
{
    const struct wait_group *one = left;
    const struct wait_group *other = right;
    int order = COMPARE(one->heaviest->idle != IDLE_NOT, other->heaviest->idle != IDLE_NOT);
    if (!order)
        order = COMPARE(one->heaviest->is_unknown, other->heaviest->is_unknown);
    if (!order)
        order = COMPARE(other->sum.weight, one->sum.weight);
    return order ? order : COMPARE(one->heaviest, other->heaviest);
}

struct wait_groups wait_groups_of(const struct wait_item *const *items, size_t count,
                                  wait_grouping *grouping)
{
    AUTO_ARRAY ARRAY(struct keyed_item) keyed = {0};
    for (size_t index = 0; index < count; index++) {
        struct keyed_item next = {.item = items[index]};
        if (grouping(next.item, &next.key))
            array_push(&keyed, next);
    }
    array_sort(&keyed, compare_items);
    struct wait_groups groups = {.members = heap_allocate(keyed.count + 1, sizeof(void *))};
    for (size_t index = 0; index < keyed.count; index++) {
        const struct keyed_item *next = &keyed.items[index];
        groups.members[index] = next->item;
        if (!index || compare_keys(next->key, next[-1].key))
            array_push(&groups.rows, (struct wait_group){.heaviest = next->item,
                                                         .members = &groups.members[index]});
        struct wait_group *group = &groups.rows.items[groups.rows.count - 1];
        wait_sum_add(&group->sum, &next->item->sum);
        group->count++;
    }
    array_sort(&groups.rows, compare_groups);
    return groups;
}

void wait_groups_deinit(struct wait_groups *groups)
{
    array_deinit(&groups->rows);
    free(groups->members);
}

bool wait_by_site(const struct wait_item *item, struct wait_group_key *key)
{
    *key = (struct wait_group_key){item->place.function, item->kind << 3 | !item->idle << 2 |
                                                             !item->stuck << 1 | item->is_unknown};
    return true;
}

static uint32_t line_of(const struct wait_place *place)
{
    return place->line ? place->line->line : 0;
}

bool wait_by_stack(const struct wait_item *item, struct wait_group_key *key)
{
    *key = (struct wait_group_key){item->place.leaf, line_of(&item->place)};
    return true;
}

bool wait_by_callers(const struct wait_item *item, struct wait_group_key *key)
{
    *key = (struct wait_group_key){item->place.call, line_of(&item->place)};
    return true;
}

bool wait_by_target(const struct wait_item *item, struct wait_group_key *key)
{
    *key = (struct wait_group_key){item->lock, item->attributes->object};
    return item->lock || item->attributes->object;
}

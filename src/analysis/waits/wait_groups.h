/* Adds waits up by whatever a view tells them apart by. */
#pragma once

#include "analysis/waits/waits.h"

struct wait_group_key {
    uint64_t first;
    uint64_t second;
};

struct wait_group {
    struct wait_sum sum;
    const struct wait_item *heaviest; /* stands for all that the members share */
    const struct wait_item **members;
    size_t count;
};

/* The idle ones last, after those of an unknown cause. Otherwise the longest first. */
struct wait_groups {
    ARRAY(struct wait_group) rows;
    const struct wait_item **members;
};

/* Returns false to leave the item out. */
typedef bool wait_grouping(const struct wait_item *item, struct wait_group_key *key);

struct wait_groups wait_groups_of(const struct wait_item *const *items, size_t count,
                                  wait_grouping *grouping);
void wait_groups_deinit(struct wait_groups *groups);

static inline struct wait_groups wait_groups_within(const struct wait_group *group,
                                                    wait_grouping *grouping)
{
    return wait_groups_of(group->members, group->count, grouping);
}

/* By kind and function, with each verdict apart. */
wait_grouping wait_by_site;
/* By the whole stack, and by its part from the function outward. */
wait_grouping wait_by_stack;
wait_grouping wait_by_callers;
/* By lock or object. */
wait_grouping wait_by_target;

#include "collect/steal_throttle/quota_linux.h"

#include <string.h>

#include "base/buffer.h"

enum {
    MAX_RECHECKS = 32, /* in each reading, of processes whose group is known already */
};

void quotas_init(struct quotas *quotas, const char *proc)
{
    /* A round is one call of quotas_read. They count from 2, so that 0 is never the previous
     * one. */
    *quotas =
        (struct quotas){.proc = proc, .hierarchy = cgroup_hierarchy_find(proc, "cpu"), .round = 1};
    array_push(&quotas->groups, (struct quota_group){0});
}

void quotas_deinit(struct quotas *quotas)
{
    cgroup_hierarchy_deinit(&quotas->hierarchy);
    intern_deinit(&quotas->paths);
    array_deinit(&quotas->groups);
    array_deinit(&quotas->active);
    map_deinit(&quotas->places);
    free(quotas->note);
}

/* Marks the group and all those above it, and returns its number. */
static uint32_t occupy(struct quotas *quotas, const char *path)
{
    uint32_t parent = 0;
    for (size_t length = 0;; length += 1 + strcspn(path + length + 1, "/")) {
        uint32_t number = intern_bytes(&quotas->paths, path, length);
        if (number == quotas->groups.count)
            array_push(&quotas->groups, (struct quota_group){.parent = parent});
        struct quota_group *group = &quotas->groups.items[number];
        if (group->occupied_round + 1 < quotas->round)
            array_push(&quotas->active, number);
        group->occupied_round = quotas->round;
        parent = number;
        if (!path[length])
            return number;
    }
}

static uint64_t increase(uint64_t before, uint64_t after)
{
    return after - MIN(before, after);
}

static bool is_worse(const struct quota_group *one, const struct quota_group *other)
{
    if (!other->read_round)
        return true;
    return one->throttled != other->throttled ? one->throttled > other->throttled
                                              : one->last.cpus < other->last.cpus;
}

/* What the group's own quota did since the last round. */
static struct cpu_throttling read_group(struct quotas *quotas, uint32_t number)
{
    struct quota_group *group = &quotas->groups.items[number];
    struct cpu_throttling change = {0};
    struct cpu_quota now;
    if (!cpu_quota_read(&quotas->hierarchy, intern_get(&quotas->paths, number), &now))
        return change;
    const struct cpu_throttling *before = &group->last.throttling;
    if (!group->read_round) {
        quotas->quota_count++;
    } else if (now.inode != group->last.inode) {
        change = now.throttling; /* a restart made the group anew, and it counts from 0 */
    } else if (group->read_round + 1 == quotas->round) {
        change = (struct cpu_throttling){
            increase(before->time, now.throttling.time),
            increase(before->periods, now.throttling.periods),
            increase(before->throttled_periods, now.throttling.throttled_periods)};
    }
    group->last = now;
    group->read_round = quotas->round;
    group->throttled += change.time;
    if (is_worse(group, &quotas->groups.items[quotas->worst]))
        quotas->worst = number;
    return change;
}

static int compare_children_first(const void *one, const void *other)
{
    return COMPARE(*(const uint32_t *)other, *(const uint32_t *)one);
}

/* A quota and one below it can hold the same threads back at once, so only the greater counts.
 * Groups side by side hold different threads, and add up. */
static void read_active(struct quotas *quotas)
{
    array_sort(&quotas->active, compare_children_first);
    size_t kept = 0;
    array_each (number, &quotas->active) {
        struct quota_group *group = &quotas->groups.items[*number];
        struct cpu_throttling change = read_group(quotas, *number);
        if (group->below.time != change.time ? group->below.time > change.time
                                             : group->below.periods > change.periods)
            change = group->below;
        group->below = (struct cpu_throttling){0};
        struct cpu_throttling *sum =
            *number ? &quotas->groups.items[group->parent].below : &quotas->total;
        sum->time += change.time;
        sum->periods += change.periods;
        sum->throttled_periods += change.throttled_periods;
        if (group->occupied_round == quotas->round)
            quotas->active.items[kept++] = *number;
    }
    quotas->active.count = kept;
}

static char *describe(const struct quotas *quotas)
{
    if (!quotas->quota_count) {
        if (quotas->has_unmounted)
            return heap_string("unknown, since the target's CPU cgroup is not mounted here");
        return heap_string(quotas->has_placed ? "none" : "unknown, since no process was seen");
    }
    double cpus = quotas->groups.items[quotas->worst].last.cpus;
    const char *path = intern_get(&quotas->paths, quotas->worst);
    struct buffer note = {0};
    buffer_format(&note, "%.4g CPU%s for cgroup %s%s", cpus, cpus == 1 ? "" : "s",
                  quotas->hierarchy.top, *path || *quotas->hierarchy.top ? path : "/");
    if (quotas->quota_count > 1)
        buffer_format(&note, ", and %zu more", quotas->quota_count - 1);
    return buffer_string(&note);
}

void quotas_read(struct quotas *quotas, const id_list *members, struct steal_throttle *totals)
{
    quotas->round++;
    CLEANUP(map_deinit) struct map before = quotas->places;
    quotas->places = (struct map){0};
    uint64_t turns = 1 + members->count / MAX_RECHECKS;
    array_each (pid, members) {
        uint64_t known = map_get(&before, *pid, 0);
        if (known && (*pid + quotas->round) % turns) {
            occupy(quotas, intern_get(&quotas->paths, (uint32_t)known - 1));
            map_put(&quotas->places, *pid, 0, known);
            continue;
        }
        AUTO_FREE char *path = NULL;
        enum cgroup_lookup placement =
            cgroup_hierarchy_lookup(&quotas->hierarchy, quotas->proc, *pid, &path);
        quotas->has_unmounted |= placement == CGROUP_OUTSIDE_MOUNT;
        quotas->has_placed |= placement == CGROUP_FOUND;
        if (placement == CGROUP_FOUND)
            map_put(&quotas->places, *pid, 0, occupy(quotas, path) + 1ULL);
    }
    read_active(quotas);
    free(quotas->note);
    quotas->note = describe(quotas);
    totals->has_quota = quotas->quota_count;
    totals->quota_cpus = quotas->groups.items[quotas->worst].last.cpus;
    totals->throttled = quotas->total.time;
    totals->periods = quotas->total.periods;
    totals->throttled_periods = quotas->total.throttled_periods;
    totals->quota_note = quotas->note;
}

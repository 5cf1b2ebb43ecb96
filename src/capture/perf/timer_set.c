#include "capture/perf/timer_set.h"

#include <sys/ioctl.h>

#define RETIRED_PERIOD (3600 * SECOND)

struct timer {
    int fd;
    size_t keeper_count; /* when it was added; a later keeper has taken the descriptor */
    uint64_t opened_at;
    struct timer_periods periods;
    uint64_t period;
    uint64_t earlier_period;
    uint64_t changed_at;
    /* Since then: */
    unsigned ticks; /* with those of its copies */
    bool has_own_tick;
};

uint64_t timer_set_draw(struct timer_set *set)
{
    if (!set->first_periods.position)
        set->first_periods = timer_periods_start(0);
    return timer_periods_next(&set->first_periods, set->period);
}

uint64_t timer_set_add(struct timer_set *set, int fd, uint64_t period)
{
    uint64_t id = 0;
    ioctl(fd, PERF_EVENT_IOC_ID, &id);
    struct timer *timer = heap_allocate(1, sizeof(*timer));
    *timer = (struct timer){
        fd,     set->descriptors.keepers.count, os_monotonic_time(), timer_periods_start(id),
        period, .earlier_period = set->period};
    map_put_pointer(&set->timers, id, 0, timer);
    descriptor_set_add(&set->descriptors, fd);
    return id;
}

uint64_t timer_set_opened_at(const struct timer_set *set, uint64_t id)
{
    const struct timer *timer = map_get_pointer(&set->timers, id, 0);
    return timer ? timer->opened_at : 0;
}

static bool set_period(const struct timer_set *set, const struct timer *timer, uint64_t period)
{
    return timer->keeper_count == set->descriptors.keepers.count &&
           ioctl(timer->fd, PERF_EVENT_IOC_PERIOD, &period) == 0;
}

void timer_set_retire(struct timer_set *set)
{
    set->is_retired = true;
    map_each (entry, &set->timers)
        set_period(set, entry->pointer, RETIRED_PERIOD);
}

static void vary(const struct timer_set *set, struct timer *timer)
{
    timer->ticks = 0;
    uint64_t period = timer_periods_next(&timer->periods, set->period);
    if (set->is_retired || !set_period(set, timer, period))
        return;
    timer->earlier_period = timer->period;
    timer->period = period;
    timer->changed_at = os_monotonic_time();
    timer->has_own_tick = false;
}

uint64_t timer_set_weigh(struct timer_set *set, const struct perf_sample *tick)
{
    struct timer *timer = map_get_pointer(&set->timers, tick->timer, 0);
    if (!timer)
        return 0;
    /* The kernel reports the period with which an event was created. */
    bool is_inherited = tick->stream != tick->timer;
    set->inherited_ticks += is_inherited;
    if (tick->event.time < timer->changed_at)
        return is_inherited ? tick->period : timer->earlier_period;
    uint64_t weight = is_inherited ? tick->period : timer->period;
    /* Each run of a timer ends, on average, half a period after its last tick. */
    if (!is_inherited && !timer->has_own_tick)
        weight += timer->earlier_period / 2;
    timer->has_own_tick |= !is_inherited;
    if (++timer->ticks >= TICKS_PER_PERIOD_CHANGE)
        vary(set, timer);
    return weight;
}

void timer_set_deinit(struct timer_set *set)
{
    descriptor_set_deinit(&set->descriptors);
    map_each (entry, &set->timers)
        free(entry->pointer);
    map_deinit(&set->timers);
}

#include "capture/counters/linux/counter_total.h"

#include <unistd.h>

#include "capture/perf/perf_event.h"
#include "os/os.h"

void counter_total_deinit(struct counter_total *total)
{
    array_each (fd, &total->fds)
        close(*fd);
    array_deinit(&total->fds);
    map_deinit(&total->covered);
    *total = (struct counter_total){0};
}

void counter_total_cover(struct counter_total *total, struct perf_event_attr attributes,
                         uint32_t tid)
{
    if (map_get(&total->covered, tid, 0))
        return;
    attributes.disabled = 0;
    attributes.inherit = 1;
    /* A thread that starts from here on may have inherited it, and must not be counted twice. */
    uint64_t since = os_monotonic_time();
    int fd = perf_event_open(&attributes, (int)tid, -1);
    if (fd < 0)
        return;
    array_push(&total->fds, fd);
    map_put(&total->covered, tid, 0, since);
}

bool counter_total_on_start(struct counter_total *total, const struct event *start)
{
    uint64_t since = map_get(&total->covered, start->start.parent_tid, 0);
    if (since && start->time >= since)
        map_put(&total->covered, start->tid, 0, since);
    return start->time >= since;
}

uint64_t counter_total_read(const struct counter_total *total)
{
    uint64_t sum = 0;
    array_each (fd, &total->fds) {
        uint64_t count;
        if (read(*fd, &count, sizeof(count)) == sizeof(count))
            sum += count;
    }
    return sum;
}

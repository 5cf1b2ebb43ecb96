#include "collect/wakers.h"

#include "model/task_name.h"

/* Some wakeups are never followed by their wait, and any number of threads may lie outside the
 * target, so both tables are bounded. */
enum {
    MAX_WAKERS = 48 << 10,
    END_BITS = 6,
};

void wakers_keep(struct wakers *wakers, uint64_t wakeup, struct waker waker)
{
    if (wakers->recent.count >= MAX_WAKERS) {
        map_deinit(&wakers->older);
        wakers->older = wakers->recent;
        wakers->recent = (struct map){0};
    }
    /* A recording has room for fewer than 2^24 threads. */
    map_put(&wakers->recent, wakeup, 0,
            (uint64_t)waker.stack << 32 | waker.thread << END_BITS | waker.end);
}

void wakers_keep_outsider(struct wakers *wakers, const struct event *event,
                          struct recording_output *output)
{
    const char *name = event->thread_name;
    if (!name)
        return;
    if (wakers->outsiders.count >= MAX_WAKERS)
        map_deinit(&wakers->outsiders);
    /* Threads outside our PID namespace differ only by name. */
    uint64_t ids = (uint64_t)event->pid << 32 | event->tid;
    uint64_t digest = 0;
    for (const char *at = name; *at; at++)
        digest = map_mix(digest + (uint8_t)*at);
    uint32_t number = (uint32_t)map_get(&wakers->outsiders, ids, digest);
    if (!number) {
        struct task_name task = task_name_of(name);
        name = strlen(name) <= TASK_NAME_LENGTH ? task.text : name; /* Windows has longer ones */
        struct thread thread = {event->pid, event->tid, name, name};
        number = recording_writer_add_thread(recording_output_lock(output), &thread);
        recording_output_unlock(output);
        map_put(&wakers->outsiders, ids, digest, number);
    }
    wakers_keep(wakers, event->wakeup.id, (struct waker){.thread = number});
}

struct waker wakers_take(struct wakers *wakers, uint64_t wakeup)
{
    if (!wakeup)
        return (struct waker){0};
    uint64_t packed = map_get(&wakers->recent, wakeup, 0) ?: map_get(&wakers->older, wakeup, 0);
    map_remove(&wakers->recent, wakeup, 0);
    map_remove(&wakers->older, wakeup, 0);
    return (struct waker){(uint32_t)packed >> END_BITS, (uint32_t)(packed >> 32),
                          packed & ((1U << END_BITS) - 1)};
}

void wakers_deinit(struct wakers *wakers)
{
    map_deinit(&wakers->recent);
    map_deinit(&wakers->older);
    map_deinit(&wakers->outsiders);
}

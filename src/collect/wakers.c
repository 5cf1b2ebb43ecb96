#include "collect/wakers.h"

#include "model/task_name.h"

/* Some wakeups are never followed by their wait, and any number of threads may lie outside the
 * target, so the tables are bounded. */
enum {
    MAX_WAKERS = 48 << 10,
    END_BITS = 6,
};

struct lock_holder {
    struct waker waker; /* at its latest sample */
    uint32_t tid;
    /* The times of its first and its latest sample since one of another holder. */
    uint64_t first_seen;
    uint64_t last_seen;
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

uint32_t wakers_number_outsider(struct wakers *wakers, const struct thread *thread,
                                struct recording_output *output)
{
    if (wakers->outsiders.count >= MAX_WAKERS)
        map_deinit(&wakers->outsiders);
    /* Threads outside our PID namespace differ only by name. */
    uint64_t ids = (uint64_t)thread->pid << 32 | thread->tid;
    uint64_t digest = 0;
    for (const char *at = thread->name; *at; at++)
        digest = map_mix(digest + (uint8_t)*at);
    uint32_t number = (uint32_t)map_get(&wakers->outsiders, ids, digest);
    if (!number) {
        number = recording_writer_add_thread(recording_output_lock(output), thread);
        recording_output_unlock(output);
        map_put(&wakers->outsiders, ids, digest, number);
    }
    return number;
}

void wakers_keep_outsider(struct wakers *wakers, const struct event *event,
                          struct recording_output *output)
{
    const char *name = event->thread_name;
    if (!name)
        return;
    struct task_name task = task_name_of(name);
    name = strlen(name) <= TASK_NAME_LENGTH ? task.text : name; /* Windows has longer ones */
    struct thread thread = {event->pid, event->tid, name, name};
    wakers_keep(wakers, event->wakeup.id,
                (struct waker){.thread = wakers_number_outsider(wakers, &thread, output)});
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

static void forget_holders(struct wakers *wakers)
{
    map_each (entry, &wakers->holders)
        free(entry->pointer);
    map_deinit(&wakers->holders);
}

void wakers_keep_holder(struct wakers *wakers, const struct event *event, uint64_t lock,
                        struct waker holder)
{
    struct lock_holder *kept = map_get_pointer(&wakers->holders, event->pid, lock);
    if (!kept) {
        if (wakers->holders.count >= MAX_WAKERS)
            forget_holders(wakers);
        kept = heap_allocate(1, sizeof(*kept));
        map_put_pointer(&wakers->holders, event->pid, lock, kept);
    }
    *kept = (struct lock_holder){
        holder, event->tid, kept->tid == event->tid ? kept->first_seen : event->time, event->time};
}

struct waker wakers_find_holder(const struct wakers *wakers, const struct event *event,
                                uint64_t lock)
{
    const struct lock_holder *kept = map_get_pointer(&wakers->holders, event->pid, lock);
    uint64_t end = event->wait.since + (event->wait.details.length ?: event->wait.weight);
    return kept && kept->tid != event->tid && kept->first_seen <= end &&
                   kept->last_seen >= event->wait.since
               ? kept->waker
               : (struct waker){0};
}

void wakers_deinit(struct wakers *wakers)
{
    forget_holders(wakers);
    map_deinit(&wakers->recent);
    map_deinit(&wakers->older);
    map_deinit(&wakers->outsiders);
}

#include "capture/etw/last_waits.h"

#include "capture/suspend/awaited_lock.h"
#include "capture/suspend/syscall_site.h"

enum {
    MAX_THREADS = 1 << 16,
};

struct etw_last_wait {
    uint64_t progress;
    uint64_t section; /* 0 unless it waits for a critical section */
};

static void read_process(struct etw_last_waits *waits, const struct native *native, int alert,
                         uint32_t pid)
{
    CLEANUP(remote_close) struct remote remote;
    error_free(remote_open(pid, &remote));
    AUTO_HANDLE HANDLE thread = NULL;
    for (HANDLE next; remote.handle && waits->threads.count < MAX_THREADS &&
                      native->next_thread(remote.handle, thread,
                                          THREAD_GET_CONTEXT | THREAD_QUERY_LIMITED_INFORMATION, 0,
                                          0, &next) >= 0;) {
        api_close_pointer(&thread);
        thread = next;
        uint64_t progress = remote_thread_progress(thread);
        struct awaited_lock lock =
            awaited_lock_at(native, &remote, native_call_argument(native, thread, alert));
        array_push(&waits->threads,
                   (struct etw_last_wait){progress, lock.is_critical_section ? lock.address : 0});
        map_put(&waits->numbers, pid, GetThreadId(thread), waits->threads.count);
    }
}

void etw_last_waits_read(struct etw_last_waits *waits, const struct map *pids)
{
    struct native native = native_find();
    int alert = syscall_site_find_waits().alert;
    map_each (entry, pids)
        read_process(waits, &native, alert, (uint32_t)entry->first);
}

void etw_last_waits_describe(const struct etw_last_waits *waits, struct event *event)
{
    uint64_t number = map_get(&waits->numbers, event->pid, event->tid);
    if (!number)
        return;
    const struct etw_last_wait *last = &waits->threads.items[number - 1];
    event->wait.progress = last->progress;
    if (last->section) {
        event->wait.details.kind = WAIT_LOCK;
        event->wait.details.address = last->section;
    }
}

void etw_last_waits_deinit(struct etw_last_waits *waits)
{
    array_deinit(&waits->threads);
    map_deinit(&waits->numbers);
}

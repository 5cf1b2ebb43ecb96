#include "capture/suspend/watched_process.h"

#include <errno.h>

#include "os/os.h"

#define QUIET_AFTER SECOND
#define CLOCK_STEP (20 * MILLISECOND)
#define MIN_SNAPSHOT_INTERVAL SECOND

enum {
    SNAPSHOT_COST_RATIO = 200,
    CALM_COST_RATIO = 3,
    LOOKS_TO_KNOW = 3, /* until then, a thread that works in short bursts may pass for calm */
};

static LONG open_next(const struct watched_process *process, const struct native *native,
                      HANDLE after, HANDLE *next)
{
    return native->next_thread(process->home.remote.handle, after, WATCHED_THREAD_ACCESS, 0, 0,
                               next);
}

/* Windows passes over the threads that it will not open, so having none means a denial. */
static struct error *check_access(const struct watched_process *process,
                                  const struct native *native)
{
    AUTO_HANDLE HANDLE first = NULL;
    LONG status = open_next(process, native, NULL, &first);
    if (status >= 0)
        return NULL;
    if (!remote_is_running(&process->home.remote))
        return error_system(ESRCH, "opening its threads");
    DWORD code = native->error_of(status);
    return api_error(code == ERROR_NO_MORE_ITEMS ? ERROR_ACCESS_DENIED : code,
                     "opening its threads");
}

struct error *watched_process_create(const struct native *native, uint32_t pid,
                                     struct watched_process **process)
{
    struct watched_process *self = heap_allocate(1, sizeof(*self));
    struct error *error = remote_open(pid, &self->home.remote);
    if (!error)
        error = check_access(self, native);
    if (error)
        watched_process_destroy(self, NULL);
    else
        *process = self;
    return error;
}

/* A state-change object takes one more right, and a hold can do without one. */
static bool duplicate(const struct native *native, HANDLE thread, HANDLE *copy)
{
    HANDLE self = GetCurrentProcess();
    return (native->create_state_change &&
            DuplicateHandle(self, thread, self, copy,
                            WATCHED_THREAD_ACCESS | THREAD_SET_INFORMATION, FALSE, 0)) ||
           DuplicateHandle(self, thread, self, copy, 0, FALSE, DUPLICATE_SAME_ACCESS);
}

static void adopt(struct watched_process *process, const struct watch *watch, HANDLE found,
                  bool is_newborn)
{
    uint32_t tid = GetThreadId(found);
    HANDLE handle;
    /* A thread that has ended stays listed while anyone has it open. */
    if (map_get(&process->home.threads_by_id, tid, 0) ||
        WaitForSingleObject(found, 0) != WAIT_TIMEOUT || !duplicate(&watch->native, found, &handle))
        return;
    struct watched_thread *thread =
        watched_thread_create(watch, handle, &process->home, tid, is_newborn);
    map_put_pointer(&process->home.threads_by_id, tid, 0, thread);
    thread->serves_reads = watch->native.is_wine && !process->threads.count;
    array_push(&process->threads, thread);
}

void watched_process_find_threads(struct watched_process *process, const struct watch *watch)
{
    uint64_t began = os_monotonic_time();
    /* Now and then the search starts over, for threads that were half made when it passed them. */
    bool is_snapshot = began >= process->next_snapshot;
    HANDLE after = is_snapshot ? NULL : process->newest;
    for (HANDLE found; open_next(process, &watch->native, after, &found) >= 0; after = found) {
        adopt(process, watch, found, process->next_snapshot != 0);
        api_close_pointer(&process->newest);
        process->newest = found;
    }
    if (!process->next_snapshot)
        process->first_round = os_monotonic_time() + CLOCK_STEP;
    if (is_snapshot) {
        uint64_t interval = (os_monotonic_time() - began) * SNAPSHOT_COST_RATIO;
        process->next_snapshot = began + MAX(interval, MIN_SNAPSHOT_INTERVAL);
    }
}

static void visit(struct watch *watch, struct watched_thread **thread, bool may_seek_wait)
{
    if (watched_thread_visit(*thread, watch, may_seek_wait))
        return;
    watched_thread_destroy(*thread, watch, true);
    *thread = NULL;
}

static void drop_ended(struct watched_process *process)
{
    size_t kept = 0;
    array_each (thread, &process->threads)
        if (*thread)
            process->threads.items[kept++] = *thread;
    process->threads.count = kept;
}

static bool is_quiet(const struct watched_thread *thread, uint64_t now)
{
    return thread->account.moved_at + QUIET_AFTER < now && !watched_thread_is_awaited(thread);
}

void watched_process_visit(struct watched_process *process, struct watch *watch, uint64_t budget)
{
    uint64_t now = os_monotonic_time();
    array_each (thread, &process->threads)
        if (!is_quiet(*thread, now))
            visit(watch, thread, false);

    uint64_t deadline = os_monotonic_time() + budget;
    if (now >= process->first_round) {
        process->first_round = UINT64_MAX;
        deadline = UINT64_MAX;
    }
    for (size_t left = process->threads.count; left; left--) {
        process->next_quiet = (process->next_quiet + 1) % process->threads.count;
        struct watched_thread **thread = &process->threads.items[process->next_quiet];
        if (!*thread || !is_quiet(*thread, now))
            continue;
        visit(watch, thread, false);
        /* Threads tend to wake together, so the search goes on for as long as it finds them. */
        if (*thread && is_quiet(*thread, now) && os_monotonic_time() >= deadline)
            break;
    }
    drop_ended(process);
}

static bool is_lively(const struct watched_thread *thread, uint64_t now)
{
    return !is_quiet(thread, now) ||
           (thread->wall.has_changed && thread->wall.changed_at + QUIET_AFTER > now);
}

static bool has_strangers(const struct watched_process *process)
{
    array_each (thread, &process->threads) {
        if (*thread && wall_account_looks(&(*thread)->wall) < LOOKS_TO_KNOW)
            return true;
    }
    return false;
}

static void seek(struct watched_process *process, struct watch *watch, bool of_lively,
                 uint64_t budget)
{
    size_t *next = of_lively ? &process->next_lively : &process->next_calm;
    uint64_t now = os_monotonic_time();
    uint64_t deadline = now + budget;
    for (size_t left = process->threads.count; left && now < deadline; left--) {
        *next = (*next + 1) % process->threads.count;
        struct watched_thread **thread = &process->threads.items[*next];
        if (!*thread || (*thread)->wall.due >= watch->tick_began ||
            is_lively(*thread, now) != of_lively)
            continue;
        visit(watch, thread, true);
        now = os_monotonic_time();
    }
}

void watched_process_seek_waits(struct watched_process *process, struct watch *watch,
                                uint64_t budget)
{
    seek(process, watch, true, budget);
    seek(process, watch, false, has_strangers(process) ? 2 * budget : budget / CALM_COST_RATIO);
    drop_ended(process);
}

static bool is_unseen(const struct watched_thread *thread)
{
    return !wall_account_looks(&thread->wall) && !watched_thread_is_awaited(thread);
}

size_t watched_process_count_unseen(const struct watched_process *process)
{
    size_t count = 0;
    array_each (thread, &process->threads)
        count += is_unseen(*thread);
    return count;
}

void watched_process_seek_unseen(struct watched_process *process, struct watch *watch,
                                 uint64_t until)
{
    array_each (thread, &process->threads)
        if (is_unseen(*thread) && os_monotonic_time() < until)
            visit(watch, thread, true);
    drop_ended(process);
}

void watched_process_forget_threads(struct watched_process *process, struct watch *watch)
{
    array_each (thread, &process->threads)
        watched_thread_destroy(*thread, watch, false);
    array_deinit(&process->threads);
    process->next_snapshot = 0;
}

void watched_process_destroy(struct watched_process *process, struct watch *watch)
{
    watched_process_forget_threads(process, watch);
    map_deinit(&process->home.threads_by_id);
    api_close_pointer(&process->newest);
    remote_close(&process->home.remote);
    free(process);
}

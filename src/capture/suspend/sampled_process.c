#include "capture/suspend/sampled_process.h"

#include <errno.h>

#include "capture/suspend/thread_sampling.h"
#include "os/os.h"

#define IDLE_AFTER SECOND
#define CLOCK_STEP (20 * MILLISECOND)
#define MIN_SNAPSHOT_INTERVAL SECOND

enum {
    SNAPSHOT_COST_RATIO = 200,
    STABLE_COST_RATIO = 3,
    MIN_POLLS_TO_CLASSIFY = 3, /* before that, a thread that runs in short bursts may seem stable */
};

static LONG open_next(const struct sampled_process *process, const struct native *native,
                      HANDLE after, HANDLE *next)
{
    return native->next_thread(process->process.remote.handle, after, SAMPLED_THREAD_ACCESS, 0, 0,
                               next);
}

/* Windows skips the threads that it will not open, so finding none means that access is denied. */
static struct error *check_access(const struct sampled_process *process,
                                  const struct native *native)
{
    AUTO_HANDLE HANDLE first = NULL;
    LONG status = open_next(process, native, NULL, &first);
    if (status >= 0)
        return NULL;
    if (!remote_is_running(&process->process.remote))
        return error_system(ESRCH, "opening its threads");
    DWORD code = native->error_of(status);
    return api_error(code == ERROR_NO_MORE_ITEMS ? ERROR_ACCESS_DENIED : code,
                     "opening its threads");
}

struct error *sampled_process_create(const struct native *native, uint32_t pid,
                                     struct sampled_process **process)
{
    struct sampled_process *self = heap_allocate(1, sizeof(*self));
    struct error *error = remote_open(pid, &self->process.remote);
    if (!error)
        error = check_access(self, native);
    if (error)
        sampled_process_destroy(self, NULL);
    else
        *process = self;
    return error;
}

/* A state-change object takes one more right, and a suspension can do without one. */
static bool duplicate(const struct native *native, HANDLE thread, HANDLE *copy)
{
    HANDLE self = GetCurrentProcess();
    return (native->create_state_change &&
            DuplicateHandle(self, thread, self, copy,
                            SAMPLED_THREAD_ACCESS | THREAD_SET_INFORMATION, FALSE, 0)) ||
           DuplicateHandle(self, thread, self, copy, 0, FALSE, DUPLICATE_SAME_ACCESS);
}

static void add_thread(struct sampled_process *process, const struct suspend_sampler *sampler,
                       HANDLE found, bool is_new)
{
    uint32_t tid = GetThreadId(found);
    HANDLE handle;
    /* A thread that has ended stays listed while anyone has it open. */
    if (map_get(&process->process.threads_by_id, tid, 0) ||
        WaitForSingleObject(found, 0) != WAIT_TIMEOUT ||
        !duplicate(&sampler->native, found, &handle))
        return;
    struct sampled_thread *thread =
        sampled_thread_create(sampler, handle, &process->process, tid, is_new);
    map_put_pointer(&process->process.threads_by_id, tid, 0, thread);
    thread->serves_reads = sampler->native.is_wine && !process->threads.count;
    array_push(&process->threads, thread);
}

void sampled_process_find_threads(struct sampled_process *process,
                                  const struct suspend_sampler *sampler)
{
    uint64_t began = os_monotonic_time();
    /* Now and then the search starts over, for threads that were half made when it passed them. */
    bool is_snapshot = began >= process->next_snapshot;
    HANDLE after = is_snapshot ? NULL : process->newest;
    for (HANDLE found; open_next(process, &sampler->native, after, &found) >= 0; after = found) {
        add_thread(process, sampler, found, process->next_snapshot != 0);
        api_close_pointer(&process->newest);
        process->newest = found;
    }
    if (!process->next_snapshot)
        process->first_scan = os_monotonic_time() + CLOCK_STEP;
    if (is_snapshot) {
        uint64_t interval = (os_monotonic_time() - began) * SNAPSHOT_COST_RATIO;
        process->next_snapshot = began + MAX(interval, MIN_SNAPSHOT_INTERVAL);
    }
}

static void visit(struct suspend_sampler *sampler, struct sampled_thread **thread,
                  bool may_poll_wait)
{
    if (thread_sampling_visit(*thread, sampler, may_poll_wait))
        return;
    thread_sampling_finish(*thread, sampler, true);
    *thread = NULL;
}

static void drop_ended(struct sampled_process *process)
{
    size_t kept = 0;
    array_each (thread, &process->threads)
        if (*thread)
            process->threads.items[kept++] = *thread;
    process->threads.count = kept;
}

static bool is_idle(const struct sampled_thread *thread, uint64_t now)
{
    return thread->cpu_time.moved_at + IDLE_AFTER < now && !sampled_thread_is_pending(thread);
}

void sampled_process_visit(struct sampled_process *process, struct suspend_sampler *sampler,
                           uint64_t budget)
{
    uint64_t now = os_monotonic_time();
    array_each (thread, &process->threads)
        if (!is_idle(*thread, now))
            visit(sampler, thread, false);

    uint64_t deadline = os_monotonic_time() + budget;
    if (now >= process->first_scan) {
        process->first_scan = UINT64_MAX;
        deadline = UINT64_MAX;
    }
    for (size_t left = process->threads.count; left; left--) {
        process->next_idle = (process->next_idle + 1) % process->threads.count;
        struct sampled_thread **thread = &process->threads.items[process->next_idle];
        if (!*thread || !is_idle(*thread, now))
            continue;
        visit(sampler, thread, false);
        /* Threads tend to wake together, so the search goes on for as long as it finds them. */
        if (*thread && is_idle(*thread, now) && os_monotonic_time() >= deadline)
            break;
    }
    drop_ended(process);
}

static bool is_active(const struct sampled_thread *thread, uint64_t now)
{
    return !is_idle(thread, now) ||
           (thread->off_cpu.has_changed && thread->off_cpu.changed_at + IDLE_AFTER > now);
}

static bool has_unclassified(const struct sampled_process *process)
{
    array_each (thread, &process->threads) {
        if (*thread && off_cpu_attribution_poll_count(&(*thread)->off_cpu) < MIN_POLLS_TO_CLASSIFY)
            return true;
    }
    return false;
}

static void poll_due_waits(struct sampled_process *process, struct suspend_sampler *sampler,
                           bool of_active, uint64_t budget)
{
    size_t *next = of_active ? &process->next_active : &process->next_stable;
    uint64_t now = os_monotonic_time();
    uint64_t deadline = now + budget;
    for (size_t left = process->threads.count; left && now < deadline; left--) {
        *next = (*next + 1) % process->threads.count;
        struct sampled_thread **thread = &process->threads.items[*next];
        if (!*thread || (*thread)->off_cpu.slot.due >= sampler->tick_began ||
            is_active(*thread, now) != of_active)
            continue;
        visit(sampler, thread, true);
        now = os_monotonic_time();
    }
}

void sampled_process_poll_waits(struct sampled_process *process, struct suspend_sampler *sampler,
                                uint64_t budget)
{
    poll_due_waits(process, sampler, true, budget);
    poll_due_waits(process, sampler, false,
                   has_unclassified(process) ? 2 * budget : budget / STABLE_COST_RATIO);
    drop_ended(process);
}

static bool is_unseen(const struct sampled_thread *thread)
{
    return !off_cpu_attribution_poll_count(&thread->off_cpu) && !sampled_thread_is_pending(thread);
}

size_t sampled_process_count_unseen(const struct sampled_process *process)
{
    size_t count = 0;
    array_each (thread, &process->threads)
        count += is_unseen(*thread);
    return count;
}

void sampled_process_poll_unseen(struct sampled_process *process, struct suspend_sampler *sampler,
                                 uint64_t until)
{
    array_each (thread, &process->threads)
        if (is_unseen(*thread) && os_monotonic_time() < until)
            visit(sampler, thread, true);
    drop_ended(process);
}

void sampled_process_finish_threads(struct sampled_process *process,
                                    struct suspend_sampler *sampler)
{
    array_each (thread, &process->threads)
        thread_sampling_finish(*thread, sampler, false);
    array_deinit(&process->threads);
    process->next_snapshot = 0;
}

void sampled_process_destroy(struct sampled_process *process, struct suspend_sampler *sampler)
{
    sampled_process_finish_threads(process, sampler);
    map_deinit(&process->process.threads_by_id);
    api_close_pointer(&process->newest);
    remote_close(&process->process.remote);
    free(process);
}

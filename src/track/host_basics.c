#include "track/host_basics.h"

#include "process/live.h"

static uint64_t now(struct host *host)
{
    (void)host;
    return os_monotonic_time();
}

static struct error *open_process(struct host *host, uint32_t pid, struct live_process **process)
{
    TRY(live_open(pid, process));
    (*process)->host = host;
    return NULL;
}

/* Samples wait for this thread, so it must keep up on a machine that the target saturates. */
static void raise_priority(struct work *work)
{
    (void)work;
    os_thread_set_high_priority(os_thread_id(), true);
}

/* Many collections never need the thread. If none can be started, the work runs at once. */
static void start_work(struct host *host, struct work *work)
{
    if (!host->queue && (host->queue = work_queue_create())) {
        struct work *first = heap_allocate(1, sizeof(*first));
        *first = (struct work){.run = raise_priority, .size = sizeof(*first)};
        work_queue_add(host->queue, first);
    }
    work_queue_add(host->queue, work);
}

static bool finish_work(struct host *host, bool wait)
{
    if (wait)
        work_queue_wait(host->queue);
    return !work_queue_backlog(host->queue);
}

struct host host_basics(void (*destroy)(struct host *host))
{
    return (struct host){now, open_process, start_work, finish_work, destroy, NULL};
}

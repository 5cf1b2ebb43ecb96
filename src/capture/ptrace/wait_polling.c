#include "capture/ptrace/wait_polling.h"

#include "os/os.h"
#include "process/linux/proc.h"

#define MAX_UNREPORTED_TIME (250 * MILLISECOND)

struct open_wait {
    uint32_t pid;
    uint64_t switches; /* a thread that still has as many has not run */
    struct time_span unreported;
    uint64_t round; /* in which it was last seen */
    struct thread_observation *observation;
};

static void forget(struct open_wait *wait)
{
    free(wait->observation);
    free(wait);
}

void wait_polling_deinit(struct wait_polling *polling)
{
    map_each (entry, &polling->waits)
        forget(entry->pointer);
    map_deinit(&polling->waits);
    map_deinit(&polling->processes);
    plan_set_deinit(&polling->plans);
    thread_poller_deinit(&polling->poller);
}

static void report(struct open_wait *wait, uint32_t tid, struct event_sink *sink)
{
    struct event event = {EVENT_WAIT,
                          os_monotonic_time(),
                          wait->pid,
                          tid,
                          .stack = thread_observation_stack(wait->observation),
                          .wait = {.since = wait->unreported.since,
                                   .weight = wait->unreported.weight,
                                   .details = wait->observation->wait,
                                   .progress = wait->switches}};
    if (!wait->unreported.weight)
        return;
    sink->on_event(sink, &event);
    wait->observation->wait.flags |= WAIT_CONTINUES;
    wait->unreported.weight = 0;
}

void wait_polling_flush(struct wait_polling *polling, uint32_t pid, struct event_sink *sink)
{
    map_each (entry, &polling->waits) {
        if (!pid || pid == ((struct open_wait *)entry->pointer)->pid)
            report(entry->pointer, (uint32_t)entry->first, sink);
    }
}

static void close_wait(struct wait_polling *polling, uint32_t tid, struct event_sink *sink)
{
    struct open_wait *wait = map_get_pointer(&polling->waits, tid, 0);
    if (!wait)
        return;
    wait->switches = 0;
    report(wait, tid, sink);
    forget(wait);
    map_remove(&polling->waits, tid, 0);
}

void wait_polling_finish(struct wait_polling *polling, struct event_sink *sink)
{
    map_each (entry, &polling->waits) {
        struct open_wait *wait = entry->pointer;
        uint32_t tid = (uint32_t)entry->first;
        if (proc_blocked_switches(tid) == wait->switches)
            wait->observation->wait.flags |= WAIT_UNFINISHED;
        report(wait, tid, sink);
    }
}

static struct open_wait *poll_thread(struct wait_polling *polling, uint32_t pid, uint32_t tid,
                                     struct event_sink *sink)
{
    uint64_t switches = proc_blocked_switches(tid);
    struct open_wait *wait = map_get_pointer(&polling->waits, tid, 0);
    if (wait && wait->switches == switches)
        return wait;
    close_wait(polling, tid, sink);
    uint32_t tracer = 0;
    /* A thread that the tracer has stopped is not in a wait of its own. */
    if (!switches || (proc_read_status_number(tid, "TracerPid", &tracer) && tracer))
        return NULL;
    polling->poller.plan = plan_set_get(&polling->plans, pid);
    struct thread_observation *observation =
        thread_poll_blocked(&polling->poller, tid, &(struct switch_out){0});
    if (!observation)
        return NULL;
    /* It was blocked when the poll began, so the time counts. But it has run since, so the stack
     * may be another wait's. */
    if (proc_blocked_switches(tid) != switches)
        observation->segment.size = 0;
    wait = heap_allocate(1, sizeof(*wait));
    *wait = (struct open_wait){pid, switches, .observation = observation};
    map_put_pointer(&polling->waits, tid, 0, wait);
    return wait;
}

uint64_t wait_polling_run(struct wait_polling *polling, struct event_sink *sink)
{
    uint64_t now = os_monotonic_time();
    if (now < polling->schedule.slot.due)
        return polling->schedule.slot.due;
    uint64_t began = os_thread_cpu_time();
    uint64_t weight = poll_schedule_weigh(&polling->schedule, now);
    polling->round++;
    AUTO_ARRAY id_list tids = {0};
    AUTO_ARRAY id_list pids = {0};
    /* The sink may add processes. */
    map_each (entry, &polling->processes)
        array_push(&pids, (uint32_t)entry->first);
    array_each (pid, &pids) {
        tids.count = 0;
        proc_list_threads(*pid, &tids);
        array_each (tid, &tids) {
            struct open_wait *wait = poll_thread(polling, *pid, *tid, sink);
            if (!wait)
                continue;
            /* Some time stays unreported, for the piece that says that the wait is unfinished. */
            if (wait->unreported.weight >= MAX_UNREPORTED_TIME)
                report(wait, *tid, sink);
            time_span_add(&wait->unreported, polling->schedule.slot.end - weight, weight);
            wait->round = polling->round;
        }
    }
    tids.count = 0;
    map_each (entry, &polling->waits) {
        if (((struct open_wait *)entry->pointer)->round != polling->round)
            array_push(&tids, (uint32_t)entry->first);
    }
    array_each (tid, &tids)
        close_wait(polling, *tid, sink);
    poll_schedule_advance(&polling->schedule, os_thread_cpu_time() - began);
    return polling->schedule.slot.due;
}

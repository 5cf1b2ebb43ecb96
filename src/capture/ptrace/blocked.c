#include "capture/ptrace/blocked.h"

#include "os/os.h"
#include "process/linux/proc.h"

#define MAX_UNREPORTED (250 * MILLISECOND)

struct open_wait {
    uint32_t pid;
    uint64_t switches; /* a thread that still has as many has not run */
    uint64_t since;
    uint64_t weight;
    uint64_t round; /* in which it was last seen */
    struct thread_look *look;
};

static void forget(struct open_wait *wait)
{
    free(wait->look);
    free(wait);
}

void blocked_deinit(struct blocked *blocked)
{
    map_each (entry, &blocked->waits)
        forget(entry->pointer);
    map_deinit(&blocked->waits);
    map_deinit(&blocked->processes);
    thread_looker_deinit(&blocked->looker);
}

static void report(struct open_wait *wait, uint32_t tid, struct event_sink *sink)
{
    struct event event = {
        EVENT_WAIT,
        os_monotonic_time(),
        wait->pid,
        tid,
        .stack = thread_look_stack(wait->look),
        .wait = {.since = wait->since, .weight = wait->weight, .details = wait->look->wait}};
    if (wait->weight)
        sink->on_event(sink, &event);
    wait->since += wait->weight;
    wait->weight = 0;
}

void blocked_settle(struct blocked *blocked, uint32_t pid, struct event_sink *sink)
{
    map_each (entry, &blocked->waits) {
        if (!pid || pid == ((struct open_wait *)entry->pointer)->pid)
            report(entry->pointer, (uint32_t)entry->first, sink);
    }
}

static void close_wait(struct blocked *blocked, uint32_t tid, struct event_sink *sink)
{
    struct open_wait *wait = map_get_pointer(&blocked->waits, tid, 0);
    if (!wait)
        return;
    report(wait, tid, sink);
    forget(wait);
    map_remove(&blocked->waits, tid, 0);
}

static struct open_wait *look_at(struct blocked *blocked, uint32_t pid, uint32_t tid,
                                 struct event_sink *sink)
{
    uint64_t switches = blocked_stack_switches(tid);
    struct open_wait *wait = map_get_pointer(&blocked->waits, tid, 0);
    if (wait && wait->switches == switches)
        return wait;
    close_wait(blocked, tid, sink);
    uint32_t tracer = 0;
    /* One that the tracer holds is not waiting of its own accord. */
    if (!switches || (proc_read_status_number(tid, "TracerPid", &tracer) && tracer))
        return NULL;
    struct thread_look *look =
        thread_look_at_blocked(&blocked->looker, tid, &(struct departure){0});
    if (!look)
        return NULL;
    /* It was blocked when we came, so the time counts, but the copy may be of other calls. */
    if (blocked_stack_switches(tid) != switches)
        look->segment.size = 0;
    wait = heap_allocate(1, sizeof(*wait));
    *wait = (struct open_wait){pid, switches, .look = look};
    map_put_pointer(&blocked->waits, tid, 0, wait);
    return wait;
}

uint64_t blocked_look(struct blocked *blocked, struct event_sink *sink)
{
    uint64_t now = os_monotonic_time();
    if (now < blocked->slots.due)
        return blocked->slots.due;
    uint64_t began = os_thread_cpu_time();
    uint64_t weight = slots_weigh(&blocked->slots, now);
    blocked->round++;
    AUTO_ARRAY id_list tids = {0};
    AUTO_ARRAY id_list pids = {0};
    /* The sink may add processes. */
    map_each (entry, &blocked->processes)
        array_push(&pids, (uint32_t)entry->first);
    array_each (pid, &pids) {
        tids.count = 0;
        proc_list_threads(*pid, &tids);
        array_each (tid, &tids) {
            struct open_wait *wait = look_at(blocked, *pid, *tid, sink);
            if (!wait)
                continue;
            wait->since = wait->weight ? wait->since : blocked->slots.end - weight;
            wait->weight += weight;
            wait->round = blocked->round;
            if (wait->weight >= MAX_UNREPORTED)
                report(wait, *tid, sink);
        }
    }
    tids.count = 0;
    map_each (entry, &blocked->waits) {
        if (((struct open_wait *)entry->pointer)->round != blocked->round)
            array_push(&tids, (uint32_t)entry->first);
    }
    array_each (tid, &tids)
        close_wait(blocked, *tid, sink);
    slots_advance(&blocked->slots, os_thread_cpu_time() - began);
    return blocked->slots.due;
}

#include "capture/states/state_reader.h"

#include <string.h>

#include "capture/linux/thread_poll.h"
#include "capture/plan/plan_set.h"
#include "capture/states/last_run_linux.h"
#include "process/linux/proc.h"
#include "process/linux/schedstat.h"

enum {
    FIRST_COPY_SIZE = 64 << 10, /* of a stack whose top is unknown */
};

const bool state_reader_suspends = false;

struct watched_thread {
    uint64_t switches; /* as proc_blocked_switches gives them */
    uint64_t seen_at;  /* with that many for the first time */
};

struct state_reader {
    const struct source_options *options;
    struct event_source *source;
    struct plan_set plans;
    struct thread_poller poller;
    struct last_run_clocks clocks;
    struct map threads;             /* by tid */
    struct off_cpu_threads off_cpu; /* at the start of the round */
    struct map off_cpu_positions;   /* by tid, from 1 */
    char channel[64];
};

struct state_reader *state_reader_create(const struct source_options *options,
                                         struct event_source *source)
{
    struct state_reader *reader = heap_allocate(1, sizeof(*reader));
    *reader = (struct state_reader){options, source, .poller.max_stack = options->max_stack};
    return reader;
}

void state_reader_destroy(struct state_reader *reader)
{
    if (!reader)
        return;
    plan_set_deinit(&reader->plans);
    thread_poller_deinit(&reader->poller);
    last_run_clocks_deinit(&reader->clocks);
    map_each (entry, &reader->threads)
        free(entry->pointer);
    map_deinit(&reader->threads);
    array_deinit(&reader->off_cpu.all);
    map_deinit(&reader->off_cpu_positions);
    free(reader);
}

void state_reader_set_plan(struct state_reader *reader, uint32_t pid, const struct copy_plan *plan)
{
    plan_set_put(&reader->plans, pid, plan);
}

struct error *state_reader_start(struct state_reader *reader)
{
    (void)reader;
    return NULL;
}

static struct watched_thread watch(struct state_reader *reader, uint32_t tid)
{
    struct watched_thread *thread = map_get_pointer(&reader->threads, tid, 0);
    if (!thread) {
        thread = heap_allocate(1, sizeof(*thread));
        map_put_pointer(&reader->threads, tid, 0, thread);
    }
    uint64_t switches = proc_blocked_switches(tid);
    if (switches != thread->switches)
        *thread = (struct watched_thread){switches, os_monotonic_time()};
    return *thread;
}

void state_reader_add_process(struct state_reader *reader, uint32_t pid, id_list *tids)
{
    size_t first = tids->count;
    proc_list_threads(pid, tids);
    for (size_t index = first; index < tids->count; index++)
        watch(reader, tids->items[index]);
}

void state_reader_begin_round(struct state_reader *reader)
{
    struct off_cpu_threads *listed = &reader->off_cpu;
    listed->all.count = 0;
    map_deinit(&reader->off_cpu_positions);
    if (reader->source->list_off_cpu)
        reader->source->list_off_cpu(reader->source, listed);
    for (size_t index = 0; index < listed->all.count; index++)
        map_put(&reader->off_cpu_positions, listed->all.items[index].tid, 0, index + 1);
}

/* The kernel's function that it sleeps in, or "". */
static void read_wait_channel(uint32_t tid, char *name, size_t size)
{
    if (!proc_read_start(tid, "wchan", name, size) || strcmp(name, "0") == 0)
        *name = 0;
}

/* A thread that is stopped has left its call, and will make it again. The two functions are where
 * the freezers of cgroups sleep, in kernel/signal.c and kernel/freezer.c. */
static void apply_state(struct wait *wait, char state, const char *channel)
{
    if (state == 'T' || state == 't' || strcmp(channel, "do_freezer_trap") == 0 ||
        strcmp(channel, "__refrigerator") == 0)
        *wait = (struct wait){WAIT_OTHER, .flags = WAIT_IS_STOPPED};
    else if (state == 'D')
        wait->flags |= WAIT_IS_UNINTERRUPTIBLE;
    if (wait->flags & WAIT_IS_UNINTERRUPTIBLE && wait->kind == WAIT_OTHER && !wait->object &&
        *channel)
        wait->object = channel;
    wait->flags |= WAIT_UNFINISHED;
}

/* Without the engine's help it has no registers. */
static struct off_cpu_thread find_off_cpu(const struct state_reader *reader, uint32_t tid)
{
    uint64_t position = map_get(&reader->off_cpu_positions, tid, 0);
    return position ? reader->off_cpu.all.items[position - 1] : (struct off_cpu_thread){0};
}

/* These two give what the event borrows. It stays that of a running thread without a stack if the
 * thread ran meanwhile. */
static struct thread_observation *read_preempted(struct state_reader *reader, struct event *event)
{
    struct off_cpu_thread listed = find_off_cpu(reader, event->tid);
    struct thread_observation *seen =
        thread_poll_preempted(&reader->poller, event->tid, &listed.switch_out);
    struct schedstat totals;
    if (seen && schedstat_read(event->tid, &totals) && listed.timeslices &&
        totals.timeslices == listed.timeslices)
        event->stack = thread_observation_stack(seen);
    return seen;
}

static struct thread_observation *read_blocked(struct state_reader *reader, struct event *event,
                                               struct watched_thread before, char state)
{
    uint32_t tid = event->tid;
    struct off_cpu_thread listed = find_off_cpu(reader, tid);
    uint64_t ran_at = last_run_time(&reader->clocks, tid);
    read_wait_channel(tid, reader->channel, sizeof(reader->channel));
    struct thread_observation *seen = thread_poll_blocked(
        &reader->poller, tid,
        listed.switches == before.switches ? &listed.switch_out : &(struct switch_out){0});
    if (watch(reader, tid).switches != before.switches)
        return seen;
    event->wait.since = MIN(before.seen_at, ran_at);
    event->wait.progress = before.switches;
    event->wait.details = seen ? seen->wait : (struct wait){0};
    apply_state(&event->wait.details, state, reader->channel);
    if (seen)
        event->stack = thread_observation_stack(seen);
    return seen;
}

bool state_reader_read(struct state_reader *reader, uint32_t pid, uint32_t tid, bool is_deep,
                       struct event_sink *sink)
{
    struct watched_thread before = watch(reader, tid);
    struct proc_status status;
    if (!proc_read_thread_status(pid, tid, &status) || status.state == 'Z' || status.state == 'X')
        return false;
    struct event event = {EVENT_THREAD_STATE, os_monotonic_time(),         pid, tid,
                          status.name,        .stack = EVENT_STACK_MISSING};
    event.wait = (struct wait_event){event.time, 1, .details.flags = WAIT_IS_RUNNING};
    size_t most = reader->options->max_stack;
    reader->poller.stack_size = is_deep ? most : MIN(most, (size_t)FIRST_COPY_SIZE);
    reader->poller.plan = plan_set_get(&reader->plans, pid);
    struct thread_observation *seen = before.switches
                                          ? read_blocked(reader, &event, before, status.state)
                                          : read_preempted(reader, &event);
    event.stack.base = status.stack_base;
    sink->on_event(sink, &event);
    free(seen);
    return true;
}

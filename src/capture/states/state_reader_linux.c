#include "capture/states/state_reader.h"

#include <string.h>

#include "capture/linux/thread_poll.h"
#include "capture/plan/plan_set.h"
#include "capture/states/last_run_linux.h"
#include "process/linux/proc.h"

enum {
    FIRST_COPY_SIZE = 64 << 10, /* of a stack whose top is unknown */
};

const bool state_reader_needs_samples = true;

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
    struct map threads; /* by tid */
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
    AUTO_FREE struct thread_observation *seen = NULL;
    char channel[64];
    if (before.switches) {
        size_t most = reader->options->max_stack;
        reader->poller.stack_size = is_deep ? most : MIN(most, (size_t)FIRST_COPY_SIZE);
        reader->poller.plan = plan_set_get(&reader->plans, pid);
        uint64_t ran_at = last_run_time(&reader->clocks, tid);
        read_wait_channel(tid, channel, sizeof(channel));
        seen = thread_poll_blocked(&reader->poller, tid, &(struct switch_out){0});
        if (watch(reader, tid).switches == before.switches) {
            event.wait.since = MIN(before.seen_at, ran_at);
            event.wait.progress = before.switches;
            event.wait.details = seen ? seen->wait : (struct wait){0};
            apply_state(&event.wait.details, status.state, channel);
            event.stack = seen ? thread_observation_stack(seen) : event.stack;
        }
    }
    event.stack.base = status.stack_base;
    sink->on_event(sink, &event);
    return true;
}

#include "track/lock_owners.h"

#include <string.h>

#include "os/os.h"
#include "track/runtimes.h"

enum {
    MAX_OPEN_PROCESSES = 32,
    MAX_EDGES = 1 << 17,
    MAX_CYCLE_LENGTH = 1024,
    MAX_CYCLE_READINGS = 4,
    COMPARED_STACK_BYTES = 1024,
    FLAGS_OF_OWNERSHIP = WAIT_HOLDS_LOCK | WAIT_OWNER_EXITED,
};

/* A thread's wait for a lock. Progress is as live_thread_progress gave it when the lock was read.
 */
struct edge {
    uint64_t serial; /* the order of reading */
    uint64_t progress;
    uint64_t owner_progress;
    uint32_t owner;
    uint32_t pid;
    bool retries;
    /* As the engine gave them: */
    enum wait_kind kind;
    uint64_t address;
};

static struct live_process *open_process(struct lock_owners *self, uint32_t pid)
{
    self->process = map_get_pointer(&self->processes, pid, 0);
    if (self->process || !self->host || !self->host->open_process)
        return self->process;
    if (self->processes.count >= MAX_OPEN_PROCESSES)
        lock_owners_close_processes(self);
    error_free(self->host->open_process(self->host, pid, &self->process));
    if (self->process)
        map_put_pointer(&self->processes, pid, 0, self->process);
    return self->process;
}

static void ask_runtimes(const struct snapshot *snapshot, const struct event *event,
                         struct wait *wait)
{
    struct attached_runtime attached = {0};
    while (runtimes_next_attached(snapshot, &attached)) {
        if (attached.runtime->describe_wait)
            attached.runtime->describe_wait(attached.runtime, event, wait);
    }
}

/* A runtime knows its own locks, which may be built on the system's. */
static struct wait read_lock(struct lock_owners *self, const struct snapshot *snapshot,
                             const struct event *event, struct wait wait)
{
    uint64_t address = wait.address;
    ask_runtimes(snapshot, event, &wait);
    if (!wait.owner_pid && wait.address == address && self->machine->find_owner)
        self->machine->find_owner(self->machine, self->process, event->tid, &wait);
    return wait;
}

static bool has_same_stack(struct live_process *process, const struct event_stack *stack)
{
    if (!stack->registers || !stack->copy->count)
        return false;
    const struct stack_segment *copied = &stack->copy->segments[0];
    uint8_t present[COMPARED_STACK_BYTES];
    size_t size = MIN(copied->size, sizeof(present));
    return live_read(process, copied->address, present, size) &&
           memcmp(present, copied->bytes, size) == 0;
}

/* The thread's progress in the event's wait, or 0 if it cannot be shown to be in that. */
static uint64_t progress_in_wait(struct live_process *process, const struct event *event)
{
    if (event->wait.progress)
        return event->wait.progress;
    uint64_t progress = live_thread_progress(process, event->tid);
    return has_same_stack(process, &event->stack) ? progress : 0;
}

/* Locks are read one after another. A cycle is a deadlock only if no owner ran between the reading
 * of its lock and that of its own wait. */
static bool closes_false_cycle(const struct lock_owners *self, uint32_t tid,
                               const struct edge *last)
{
    bool has_run = false;
    const struct edge *edge = last;
    for (size_t length = 0; length < MAX_CYCLE_LENGTH; length++) {
        const struct edge *next =
            edge->owner == tid ? last : map_get_pointer(&self->edges, edge->owner, 0);
        if (!next)
            return false;
        has_run |= edge->serial < next->serial &&
                   (!next->progress || edge->owner_progress != next->progress);
        if (next == last)
            return has_run;
        edge = next;
    }
    return false;
}

/* Reads every lock of the cycle that `last` closes, while none of its threads runs. */
static bool is_cycle_now(struct lock_owners *self, const struct snapshot *snapshot,
                         const struct event *event, const struct edge *last)
{
    struct member {
        uint32_t tid;
        const struct edge *edge;
        uint64_t progress;
    };
    AUTO_ARRAY ARRAY(struct member) cycle = {0};
    for (uint32_t tid = event->tid; !cycle.count || tid != event->tid;) {
        const struct edge *edge = cycle.count ? map_get_pointer(&self->edges, tid, 0) : last;
        array_push(&cycle, (struct member){tid, edge, live_thread_progress(self->process, tid)});
        tid = edge->owner;
    }
    array_each (member, &cycle) {
        struct event its = {event->kind, event->time, event->pid, member->tid,
                            .stack = EVENT_STACK_MISSING};
        struct wait wait = {member->edge->kind, WAIT_UNFINISHED, .address = member->edge->address};
        if (!member->progress || member->edge->pid != event->pid ||
            read_lock(self, snapshot, &its, wait).owner_tid != member->edge->owner)
            return false;
    }
    array_each (member, &cycle) {
        if (live_thread_progress(self->process, member->tid) != member->progress)
            return false;
    }
    return true;
}

/* An owner that has run may only have tried its own lock again. */
static bool outlasts_retries(struct lock_owners *self, const struct snapshot *snapshot,
                             const struct event *event, const struct edge *last)
{
    bool retries = last->retries;
    for (const struct edge *edge = last; edge->owner != event->tid; retries |= edge->retries)
        edge = map_get_pointer(&self->edges, edge->owner, 0);
    for (unsigned count = 0; retries && count < MAX_CYCLE_READINGS; count++) {
        if (is_cycle_now(self, snapshot, event, last))
            return true;
        os_sleep(count * MILLISECOND);
    }
    return false;
}

static void forget_edges(struct lock_owners *self)
{
    map_each (entry, &self->edges)
        free(entry->pointer);
    map_deinit(&self->edges);
}

static bool add_edge(struct lock_owners *self, const struct snapshot *snapshot,
                     const struct event *event, struct edge edge)
{
    uint32_t tid = event->tid;
    edge.serial = ++self->edge_count;
    if (closes_false_cycle(self, tid, &edge) && !outlasts_retries(self, snapshot, event, &edge))
        return false;
    if (self->edges.count >= MAX_EDGES)
        forget_edges(self);
    struct edge *kept = map_get_pointer(&self->edges, tid, 0) ?: heap_allocate(1, sizeof(*kept));
    *kept = edge;
    map_put_pointer(&self->edges, tid, 0, kept);
    return true;
}

enum verdict {
    CONFIRMED,
    OWNER_IS_UNSURE,
    WAIT_HAS_ENDED,
};

/* Reads the lock again once its owner's progress is known, and the waiter's after that. */
static enum verdict confirm(struct lock_owners *self, const struct snapshot *snapshot,
                            const struct event *event, const struct wait *given, struct wait *found,
                            uint64_t progress)
{
    uint32_t tid = event->tid;
    struct edge edge = {.owner = found->owner_tid,
                        .pid = event->pid,
                        .retries = found->flags & WAIT_RETRIES,
                        .kind = given->kind,
                        .address = given->address};
    bool has_same_owner = true;
    if (found->owner_pid) {
        edge.owner_progress = live_thread_progress(self->process, found->owner_tid);
        struct wait first = *found;
        *found = read_lock(self, snapshot, event, *given);
        has_same_owner = found->owner_pid == first.owner_pid && found->owner_tid == first.owner_tid;
    }
    edge.progress = progress && live_thread_progress(self->process, tid) == progress ? progress : 0;
    if (!edge.progress && !(found->flags & WAIT_RETRIES))
        return WAIT_HAS_ENDED;
    if (!has_same_owner)
        return OWNER_IS_UNSURE;
    if (!edge.owner || !(found->flags & WAIT_UNFINISHED))
        return CONFIRMED;
    /* Reading other threads' locks replaces the name that the wait has borrowed. */
    self->name.size = 0;
    if (found->object) {
        buffer_format(&self->name, "%s", found->object);
        found->object = buffer_string(&self->name);
    }
    return add_edge(self, snapshot, event, edge) ? CONFIRMED : OWNER_IS_UNSURE;
}

void lock_owners_describe(struct lock_owners *owners, const struct snapshot *snapshot,
                          const struct event *event, struct wait *wait)
{
    const struct wait given = *wait;
    /* An engine that polls reports a long wait in pieces, while it lasts. */
    bool is_piece =
        event->wait.progress && (given.kind == WAIT_LOCK || given.kind == WAIT_CONDITION);
    bool is_in_progress = (given.flags & WAIT_UNFINISHED || is_piece) &&
                          !wait_is_for_cpu(given.kind) && !(given.flags & WAIT_IS_RUNNING);
    enum verdict verdict = WAIT_HAS_ENDED;
    bool has_lock_of_runtime = true;
    bool can_be_proved = event->wait.progress || event->stack.registers;
    if (is_in_progress && can_be_proved && !given.owner_pid && open_process(owners, event->pid)) {
        uint64_t progress = progress_in_wait(owners->process, event);
        *wait = read_lock(owners, snapshot, event, given);
        has_lock_of_runtime = wait->object && wait->address != given.address;
        bool has_news = wait->owner_pid || (wait->flags ^ given.flags) & FLAGS_OF_OWNERSHIP ||
                        has_lock_of_runtime;
        if (!has_news)
            return;
        verdict = confirm(owners, snapshot, event, &given, wait, progress);
        if (verdict == CONFIRMED)
            return;
    }
    /* What a runtime has read of the thread may belong to a later wait. */
    if (verdict == WAIT_HAS_ENDED && has_lock_of_runtime) {
        *wait = given;
        wait->flags &= ~(unsigned)WAIT_UNFINISHED;
        ask_runtimes(snapshot, event, wait);
        wait->flags |= given.flags & WAIT_UNFINISHED;
    }
    wait->owner_pid = given.owner_pid;
    wait->owner_tid = given.owner_tid;
    wait->flags = (wait->flags & ~FLAGS_OF_OWNERSHIP) | (given.flags & FLAGS_OF_OWNERSHIP);
}

void lock_owners_close_processes(struct lock_owners *owners)
{
    map_each (entry, &owners->processes)
        live_close(entry->pointer);
    map_deinit(&owners->processes);
    owners->process = NULL;
}

void lock_owners_deinit(struct lock_owners *owners)
{
    lock_owners_close_processes(owners);
    forget_edges(owners);
    buffer_deinit(&owners->name);
}

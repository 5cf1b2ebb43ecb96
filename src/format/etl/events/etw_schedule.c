/* The opcodes and payloads are those of the MOF classes CSwitch and ReadyThread. The states are
 * KTHREAD_STATE, as CSwitch's OldThreadState gives them. */
#include "format/etl/events/etw_schedule.h"

#include "format/etl/etw_payload.h"
#include "format/etl/events/etw_wait_reason.h"

enum {
    OPCODE_START = 1,
    OPCODE_END = 2,
    OPCODE_CLOSING_RUNDOWN = 4,
    OPCODE_SWITCH = 36,
    OPCODE_READY = 50,
    STATE_TERMINATED = 4,
    STATE_WAITING = 5,
    STATE_GATE_WAIT = 8,
    READIED_BY_DPC = 1,
    SHORT_WAITS_PER_SECOND = 1000,
    RUN_MERGE_FACTOR = 10, /* runs within this many short waits are merged into one event */
};

void etw_schedule_init(struct etw_schedule *schedule, struct etw_deferred_queue *deferred_queue,
                       struct etw_files *files, uint64_t ticks_per_second)
{
    *schedule = (struct etw_schedule){
        deferred_queue, files, .short_wait = MAX(ticks_per_second / SHORT_WAITS_PER_SECOND, 1)};
}

void etw_schedule_deinit(struct etw_schedule *schedule)
{
    map_deinit(&schedule->by_tid);
    etw_gaps_deinit(&schedule->gaps);
    array_deinit(&schedule->threads);
    arena_deinit(&schedule->storage);
}

struct etw_thread *etw_schedule_find(const struct etw_schedule *schedule, uint32_t tid)
{
    return map_get_pointer(&schedule->by_tid, tid, 0);
}

static struct etw_thread *thread_of(struct etw_schedule *self, uint32_t tid)
{
    struct etw_thread *thread = etw_schedule_find(self, tid);
    if (!thread) {
        thread = arena_allocate(&self->storage, sizeof(*thread));
        *thread = (struct etw_thread){.pid = UINT32_MAX, .tid = tid};
        map_put_pointer(&self->by_tid, tid, 0, thread);
        array_push(&self->threads, thread);
    }
    return thread;
}

static uint64_t elapsed(uint64_t since, uint64_t ticks)
{
    return ticks - MIN(since, ticks);
}

static void enter(struct etw_thread *thread, enum etw_state state, uint64_t ticks)
{
    thread->state = state;
    thread->since = ticks;
    thread->awaits_forced_walk = false;
    thread->forced_walk_since = 0;
}

static void begin_wait(struct etw_thread *thread, enum wait_kind kind, uint64_t ticks)
{
    enter(thread, ETW_BLOCKED, ticks);
    thread->wait = (struct etw_deferred){.kind = EVENT_WAIT, .wait_kind = kind};
    thread->may_await_io = false;
    thread->completed_at = 0;
}

/* A thread's first event shows the state that it has been in since the trace began. */
static void infer_initial_state(const struct etw_schedule *self, struct etw_thread *thread,
                                enum etw_state state, uint16_t cpu)
{
    if (thread->state != ETW_UNSEEN)
        return;
    begin_wait(thread, WAIT_OTHER, self->gaps.first_ticks);
    thread->wait.flags = WAIT_BEGAN_EARLIER;
    thread->state = state;
    thread->cpu = cpu;
}

struct slot_seed {
    uint64_t *slot_count;
    uint32_t tid;
};

/* The points depend only on the thread and the slot, so a trace always imports alike. */
static uint32_t draw_point(void *context, uint32_t slot)
{
    struct slot_seed *seed = context;
    return (uint32_t)time_random_offset((*seed->slot_count)++ << 32 | seed->tid, slot);
}

/* Waits of under a millisecond are sampled. */
static struct etw_span weigh(const struct etw_schedule *self, struct etw_thread *thread,
                             enum wait_kind kind, uint64_t ticks)
{
    struct etw_span span = {thread->since, .length = elapsed(thread->since, ticks)};
    struct etw_short_waits *waits = &thread->short_waits[!wait_is_for_cpu(kind)];
    span.weight = wait_sampler_weigh(&waits->sampler, span.length,
                                     (uint32_t)MIN(self->short_wait, UINT32_MAX), draw_point,
                                     &(struct slot_seed){&waits->slot_count, thread->tid});
    return span;
}

static struct etw_origin origin_of(const struct etw_thread *thread, uint64_t ticks,
                                   uint8_t pointer_size)
{
    return (struct etw_origin){ticks, thread->pid, thread->tid, pointer_size};
}

static void queue_run(struct etw_schedule *self, struct etw_thread *thread, uint64_t ticks)
{
    struct etw_deferred deferred = {{thread->ran_since, 0, thread->ran}, .kind = EVENT_RUNNING};
    if (thread->ran)
        etw_deferred_add(self->deferred_queue, origin_of(thread, ticks, 0), deferred);
    thread->ran = 0;
}

static void end_run(struct etw_thread *thread, uint64_t ticks)
{
    if (!thread->ran)
        thread->ran_since = thread->since;
    thread->ran += elapsed(thread->since, ticks);
}

/* Counts the time since the thread's last known state began as unknown. */
static void queue_unknown(struct etw_schedule *self, struct etw_thread *thread, uint64_t ticks)
{
    uint64_t length = elapsed(thread->since, ticks);
    if (length)
        etw_deferred_add(
            self->deferred_queue, origin_of(thread, ticks, 0),
            (struct etw_deferred){{thread->since, length, length}, .is_unknown = true});
    thread->since = ticks;
}

/* For a run whose end is missing: only the part that the slice confirms counts. */
static void cut_run(struct etw_thread *thread, struct etw_slice slice)
{
    if (slice.tid != thread->tid || slice.confirmed < thread->since)
        return;
    end_run(thread, slice.confirmed);
    thread->since = slice.confirmed;
}

/* The thread appears on a CPU with no record of leaving its last one. */
static void abandon_run(struct etw_schedule *self, struct etw_thread *thread, uint64_t ticks)
{
    cut_run(thread, etw_gaps_slice(&self->gaps, thread->cpu, thread->tid, ticks));
    queue_run(self, thread, ticks);
    queue_unknown(self, thread, ticks);
}

static void end_blocking(struct etw_schedule *self, struct etw_thread *thread, uint64_t ticks)
{
    struct etw_deferred *wait = &thread->wait;
    if (thread->was_readied_early)
        *wait = (struct etw_deferred){.kind = EVENT_WAIT, .wait_kind = WAIT_RUN_QUEUE};
    /* A request that completed long before the wakeup is not what the thread waited for. */
    if (thread->completed_at && elapsed(thread->completed_at, ticks) <= self->short_wait) {
        wait->disk = thread->completed_disk;
        if (!wait->file.name && !wait->file.slot)
            wait->file = thread->completed_file;
        if (wait->wait_kind == WAIT_OTHER)
            wait->wait_kind = WAIT_DISK;
    }
    wait->span = weigh(self, thread, wait->wait_kind, ticks);
    enter(thread, ETW_READY, ticks);
}

static void end_wait(struct etw_schedule *self, struct etw_thread *thread, uint64_t ticks,
                     uint8_t pointer_size)
{
    if (thread->state == ETW_BLOCKED)
        end_blocking(self, thread, ticks);
    thread->wait.queued = weigh(self, thread, WAIT_RUN_QUEUE, ticks);
    if (thread->wait.span.weight || thread->wait.queued.weight)
        etw_deferred_add(self->deferred_queue, origin_of(thread, ticks, pointer_size),
                         thread->wait);
}

static bool is_off_cpu(const struct etw_thread *thread)
{
    return thread->state == ETW_BLOCKED || thread->state == ETW_READY;
}

/* The thread ran on after the observer woke it, so that wakeup did end its wait. */
static void end_forced_walk(struct etw_schedule *self, struct etw_thread *thread)
{
    uint64_t ticks = thread->forced_walk_since;
    if (!ticks)
        return;
    queue_run(self, thread, ticks);
    thread->wait.flags &= ~WAIT_UNFINISHED;
    end_wait(self, thread, ticks, 0);
    enter(thread, ETW_RUNNING, ticks);
}

static void close_thread(struct etw_schedule *self, struct etw_thread *thread, uint64_t ticks)
{
    end_forced_walk(self, thread);
    if (thread->state == ETW_RUNNING) {
        if (etw_gaps_slice(&self->gaps, thread->cpu, thread->tid, ticks).has_gap)
            abandon_run(self, thread, ticks);
        end_run(thread, ticks);
    }
    queue_run(self, thread, ticks);
    if (is_off_cpu(thread))
        end_wait(self, thread, ticks, 0);
    thread->state = ETW_EXITED;
}

static void block(struct etw_schedule *self, struct etw_thread *thread, unsigned reason,
                  uint64_t ticks)
{
    begin_wait(thread, etw_wait_reason_kind(reason), ticks);
    thread->may_await_io = etw_wait_reason_fits_io(reason);
    /* Calls that are still open were asynchronous. */
    if (etw_wait_reason_is_requested(reason))
        memset(thread->calls, 0, sizeof(thread->calls));
    if (!thread->may_await_io || !thread->calls[0].request)
        return;
    thread->wait.file = etw_files_find(self->files, thread->calls[0].key, thread->calls[0].object);
    if (thread->wait.wait_kind == WAIT_OTHER)
        thread->wait.wait_kind = WAIT_DISK;
}

/* Handles the incoming thread of a slice that has a gap: it starts a wait, from which the emitter
 * cuts the gap. */
static void leave_in_gap(struct etw_schedule *self, struct etw_slice slice, uint16_t cpu,
                         uint64_t ticks)
{
    struct etw_thread *thread = etw_schedule_find(self, slice.tid);
    if (thread && thread->cpu == cpu)
        end_forced_walk(self, thread);
    if (!thread || thread->state != ETW_RUNNING || thread->cpu != cpu)
        return;
    cut_run(thread, slice);
    queue_run(self, thread, ticks);
    begin_wait(thread, WAIT_OTHER, thread->since);
    thread->was_readied_early = false;
}

struct context_switch {
    uint32_t next;
    uint32_t previous;
    unsigned reason; /* these two are of the previous thread */
    unsigned state;
};

static void switch_out(struct etw_schedule *self, struct context_switch change, bool follows_gap,
                       const struct etw_record *record)
{
    struct etw_thread *thread = thread_of(self, change.previous);
    uint64_t ticks = record->timestamp;
    infer_initial_state(self, thread, follows_gap ? ETW_BLOCKED : ETW_RUNNING, record->cpu);
    if (thread->forced_walk_since && elapsed(thread->forced_walk_since, ticks) < self->short_wait &&
        change.state != STATE_TERMINATED) {
        /* The observer may preempt the thread before it is back in its wait. */
        thread->awaits_forced_walk =
            change.state != STATE_WAITING && change.state != STATE_GATE_WAIT;
        thread->forced_walk_since = 0;
        return;
    }
    end_forced_walk(self, thread);
    if (is_off_cpu(thread)) {
        if (follows_gap)
            end_wait(self, thread, ticks, 0);
        else
            queue_unknown(self, thread, ticks);
        enter(thread, ETW_RUNNING, ticks);
    } else if (thread->state == ETW_RUNNING && (follows_gap || thread->cpu != record->cpu)) {
        abandon_run(self, thread, ticks);
    }
    if (thread->state == ETW_RUNNING)
        end_run(thread, ticks);
    if (change.state == STATE_TERMINATED) {
        queue_run(self, thread, ticks);
        thread->state = ETW_EXITED;
    }
    if (thread->state != ETW_RUNNING)
        return;
    if (change.state == STATE_WAITING) {
        block(self, thread, change.reason, ticks);
    } else if (change.state == STATE_GATE_WAIT) {
        begin_wait(thread, WAIT_LOCK, ticks);
    } else {
        bool is_throttled = etw_wait_reason_kind(change.reason) == WAIT_THROTTLED;
        begin_wait(thread, is_throttled ? WAIT_THROTTLED : WAIT_PREEMPTED, ticks);
        thread->was_readied_early = false;
    }
}

static void begin_forced_walk(struct etw_schedule *self, struct etw_thread *thread,
                              const struct etw_record *record)
{
    etw_deferred_add(self->deferred_queue,
                     origin_of(thread, record->timestamp, record->pointer_size),
                     (struct etw_deferred){.is_forced_walk = true});
    thread->wait.had_forced_walk = true;
    thread->awaits_forced_walk = false;
    thread->forced_walk_since = record->timestamp;
    thread->cpu = record->cpu;
}

static void switch_in(struct etw_schedule *self, struct etw_thread *thread,
                      const struct etw_record *record)
{
    uint64_t ticks = record->timestamp;
    infer_initial_state(self, thread, ETW_BLOCKED, record->cpu);
    if (thread->state == ETW_EXITING)
        return;
    if (thread->awaits_forced_walk) {
        begin_forced_walk(self, thread, record);
        return;
    }
    end_forced_walk(self, thread);
    if (thread->state == ETW_RUNNING)
        abandon_run(self, thread, ticks);
    if (elapsed(thread->ran_since, ticks) >= RUN_MERGE_FACTOR * self->short_wait)
        queue_run(self, thread, ticks);
    if (is_off_cpu(thread))
        end_wait(self, thread, ticks, record->pointer_size);
    enter(thread, ETW_RUNNING, ticks);
    thread->cpu = record->cpu;
    thread->was_readied_early = false;
}

static bool parse_switch(const struct etw_record *record, struct context_switch *change)
{
    struct cursor payload = etw_payload(record);
    change->next = cursor_u32(&payload);
    change->previous = cursor_u32(&payload);
    cursor_u32(&payload); /* priorities, and the CPU's sleep */
    change->reason = cursor_u8(&payload);
    cursor_u8(&payload);
    change->state = cursor_u8(&payload);
    return !payload.failed;
}

static bool read_switch(struct etw_schedule *self, const struct etw_record *record)
{
    struct context_switch change;
    if (!parse_switch(record, &change))
        return false;
    struct etw_slice slice = etw_gaps_add_switch(&self->gaps, record->cpu, change.previous,
                                                 change.next, record->timestamp);
    if (slice.has_gap)
        leave_in_gap(self, slice, record->cpu, record->timestamp);
    if (change.previous)
        switch_out(self, change, slice.has_gap, record);
    if (change.next && change.next != ETW_UNKNOWN_THREAD)
        switch_in(self, thread_of(self, change.next), record);
    return true;
}

/* 0 for the idle thread, and if it is not known. */
static uint32_t logging_thread(const struct etw_schedule *self, const struct etw_record *record)
{
    if (record->tid != UINT32_MAX)
        return record->tid;
    uint32_t tid = etw_gaps_thread_on(&self->gaps, record->cpu);
    return etw_gaps_slice(&self->gaps, record->cpu, tid, record->timestamp).has_gap ? 0 : tid;
}

static bool read_ready(struct etw_schedule *self, const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    uint32_t tid = cursor_u32(&payload);
    cursor_u16(&payload); /* the boost */
    /* A DPC runs on top of whichever thread had the CPU. */
    uint32_t waker = cursor_u8(&payload) & READIED_BY_DPC ? 0 : logging_thread(self, record);
    if (payload.failed || !tid || !self->gaps.has_switches)
        return !payload.failed;
    struct etw_thread *thread = thread_of(self, tid);
    infer_initial_state(self, thread, ETW_BLOCKED, record->cpu);
    end_forced_walk(self, thread);
    thread->was_readied_early = thread->state == ETW_RUNNING;
    /* A thread whose stack was paged out is readied a second time. */
    if (thread->state != ETW_BLOCKED || thread->wait.wait_kind == WAIT_PREEMPTED ||
        thread->awaits_forced_walk)
        return true;
    thread->awaits_forced_walk =
        waker && self->observer && thread_of(self, waker)->pid == self->observer;
    if (thread->awaits_forced_walk)
        return true;
    end_blocking(self, thread, record->timestamp);
    if (waker && waker != tid && thread->wait.span.weight) {
        thread->wait.wakeup = ++self->wakeups;
        etw_deferred_add(self->deferred_queue,
                         origin_of(thread_of(self, waker), record->timestamp, record->pointer_size),
                         (struct etw_deferred){.wakeup = self->wakeups,
                                               .woken_pid = thread->pid,
                                               .kind = EVENT_WAKEUP});
    }
    return true;
}

/* etw_metadata_read counts these records if they are malformed. */
static void read_thread_lifetime(struct etw_schedule *self, const struct etw_record *record)
{
    struct cursor payload = etw_payload(record);
    uint32_t pid = cursor_u32(&payload);
    uint32_t tid = cursor_u32(&payload);
    if (payload.failed || !record->version || !tid)
        return;
    struct etw_thread *thread = thread_of(self, tid);
    /* What belongs to a thread that ends must precede the event of its end. */
    uint64_t before = elapsed(1, record->timestamp);
    if (record->opcode == OPCODE_START) {
        close_thread(self, thread, before);
        *thread = (struct etw_thread){.tid = tid};
        if (self->gaps.has_switches)
            begin_wait(thread, WAIT_OTHER, record->timestamp);
    }
    thread->pid = pid;
    if (record->opcode == OPCODE_END) {
        if (self->gaps.has_switches)
            infer_initial_state(self, thread, ETW_RUNNING, record->cpu);
        close_thread(self, thread, before);
        thread->state = ETW_EXITING;
    }
}

bool etw_schedule_preview(struct etw_schedule *schedule, const struct etw_record *record)
{
    struct context_switch change;
    if (record->opcode != OPCODE_SWITCH || !parse_switch(record, &change))
        return false;
    etw_gaps_add_switch(&schedule->gaps, record->cpu, change.previous, change.next,
                        record->timestamp);
    return true;
}

bool etw_schedule_read(struct etw_schedule *schedule, const struct etw_record *record)
{
    if (record->opcode == OPCODE_SWITCH)
        return read_switch(schedule, record);
    if (record->opcode == OPCODE_READY)
        return read_ready(schedule, record);
    if (record->opcode >= OPCODE_START && record->opcode <= OPCODE_CLOSING_RUNDOWN)
        read_thread_lifetime(schedule, record);
    return true;
}

void etw_schedule_see_running(struct etw_schedule *schedule, uint32_t tid, uint16_t cpu)
{
    if (schedule->gaps.has_switches && tid)
        infer_initial_state(schedule, thread_of(schedule, tid), ETW_RUNNING, cpu);
}

bool etw_schedule_close_next(struct etw_schedule *schedule)
{
    if (!schedule->gaps.has_switches || schedule->closed_count == schedule->threads.count)
        return false;
    struct etw_thread *thread = schedule->threads.items[schedule->closed_count++];
    infer_initial_state(schedule, thread, ETW_BLOCKED, 0);
    if (thread->state == ETW_BLOCKED)
        thread->wait.flags |= WAIT_UNFINISHED;
    close_thread(schedule, thread, schedule->gaps.last_ticks);
    return true;
}

#include "format/etl/events/etw_emitter.h"

#include <stdio.h>

#include "base/glob.h"

enum {
    MAX_HELD_EVENTS = 1 << 17,
};

struct etw_held {
    struct etw_origin origin;
    struct etw_deferred deferred;
    struct etw_stack stack;
};

struct event etw_emitter_event(struct etw_clock clock, struct etw_origin origin,
                               struct etw_stack stack)
{
    bool is_missing = !stack.is_walked || (stack.needs_user_half && !stack.user.count);
    return (struct event){
        .kind = EVENT_CPU_SAMPLE,
        .time = etw_clock_time(clock, origin.ticks),
        .pid = origin.pid,
        .tid = origin.tid,
        .stack.kernel_frames = stack.kernel.addresses,
        .stack.kernel_frame_count = stack.kernel.count,
        .stack.user_frames = stack.user.addresses,
        .stack.user_frame_count = stack.user.count,
        .stack.cut = stack.has_lost_half ? STACK_CUT_LOST_KEY
                     : is_missing        ? STACK_CUT_NO_STACK
                                         : STACK_WHOLE,
    };
}

static bool is_followed(const struct etw_emitter *self, uint32_t pid)
{
    return !self->followed || map_get(self->followed, pid, 0);
}

static uint64_t length_of(const struct etw_emitter *self, uint64_t ticks)
{
    return etw_clock_time((struct etw_clock){.ticks_per_second = self->clock->ticks_per_second},
                          ticks);
}

static void send_span(const struct etw_emitter *self, struct event *event, struct etw_span span)
{
    if (!span.weight)
        return;
    event->wait.since = etw_clock_time(*self->clock, span.since);
    event->wait.weight = length_of(self, span.weight) ?: 1;
    event->wait.details.length = length_of(self, span.length);
    self->sink->on_event(self->sink, event);
}

static void count_unknown(struct etw_emitter *self, uint32_t pid, struct etw_span span)
{
    if (is_followed(self, pid))
        self->unknown_time += MIN(length_of(self, span.weight), UINT64_MAX - self->unknown_time);
}

static struct etw_span part_of(struct etw_span span, uint64_t start, uint64_t end)
{
    uint64_t weight = (uint64_t)((__uint128_t)span.weight * (end - start) / span.length);
    return (struct etw_span){start, end - start, weight};
}

/* The thread may have run in a gap, and waited again. The reason and the file come from the start
 * of a wait, and so hold until the first gap. The stack, walked at `walked`, and the waker come
 * from its end, and hold from the last gap on. */
static void send_wait(struct etw_emitter *self, struct event event, struct etw_span span,
                      uint64_t walked)
{
    if (!span.weight)
        return;
    uint64_t end = span.since + span.length;
    if (etw_gaps_within(self->gaps, (struct etw_time_range){end, walked}).start < walked)
        event.stack = (struct event_stack){.cut = event.stack.cut ?: STACK_CUT_NO_STACK};
    struct etw_time_range gap =
        etw_gaps_within(self->gaps, (struct etw_time_range){span.since, end});
    if (gap.start == gap.end) {
        send_span(self, &event, span);
        return;
    }
    struct event before = event;
    before.stack = EVENT_STACK_MISSING;
    before.wait.wakeup = 0;
    before.wait.details.flags &= WAIT_BEGAN_EARLIER;
    send_span(self, &before, part_of(span, span.since, gap.start));
    count_unknown(self, event.pid, part_of(span, gap.start, gap.end));
    event.wait.details = (struct wait){.flags = event.wait.details.flags & WAIT_UNFINISHED};
    send_span(self, &event, part_of(span, gap.end, end));
}

static void send_waker(const struct etw_emitter *self, struct event *event,
                       const struct etw_deferred *deferred)
{
    if (!is_followed(self, deferred->woken_pid))
        return;
    event->wakeup = (struct wakeup_event){deferred->wakeup, !is_followed(self, event->pid)};
    if (event->wakeup.is_outside_target)
        event->thread_name = map_get_pointer(self->processes, event->pid, 0);
    self->sink->on_event(self->sink, event);
}

static void send_running(const struct etw_emitter *self, struct event event, struct etw_span span)
{
    event.stack = (struct event_stack){0};
    event.running = (struct running_event){.since = etw_clock_time(*self->clock, span.since),
                                           .weight = length_of(self, span.weight) ?: 1};
    if (span.weight)
        self->sink->on_event(self->sink, &event);
}

static void send(struct etw_emitter *self, struct etw_origin origin,
                 const struct etw_deferred *deferred, struct etw_stack stack)
{
    struct event event = etw_emitter_event(*self->clock, origin, stack);
    event.kind = deferred->kind;
    if (deferred->is_unknown) {
        count_unknown(self, origin.pid, deferred->span);
        return;
    }
    if (deferred->kind == EVENT_WAKEUP) {
        send_waker(self, &event, deferred);
        return;
    }
    if (deferred->kind == EVENT_RUNNING) {
        send_running(self, event, deferred->span);
        return;
    }
    /* A trace's first disk requests may precede its first sample. */
    if (deferred->kind == EVENT_DISK_REQUEST)
        event.time = MAX(event.time, self->clock->origin_time);
    char device[sizeof("disk 4294967295")];
    if (deferred->disk)
        snprintf(device, sizeof(device), "disk %u", (unsigned)(deferred->disk - 1));
    const char *path = etw_files_path(self->files, deferred->file);
    bool is_pipe = path && glob_matches("\\Device\\NamedPipe*", path, true);
    event.wait.wakeup = deferred->wakeup;
    event.wait.details = (struct wait){
        .kind = is_pipe ? WAIT_PIPE : deferred->wait_kind,
        .flags = deferred->flags,
        .bytes = deferred->bytes,
        .object = path ? etw_metadata_drive_path(self->metadata, path) : NULL,
        .device = deferred->disk ? device : NULL,
    };
    if (deferred->kind != EVENT_WAIT) {
        send_span(self, &event, deferred->span);
        return;
    }
    send_wait(self, event, deferred->span, origin.ticks);
    event.wait.wakeup = 0;
    event.wait.details = (struct wait){.kind = WAIT_RUN_QUEUE};
    send_wait(self, event, deferred->queued, origin.ticks);
}

static struct etw_frames keep(struct etw_emitter *self, struct etw_frames frames)
{
    if (frames.count)
        frames.addresses = (const uint64_t *)intern_get(
            &self->stacks,
            intern_bytes(&self->stacks, frames.addresses, frames.count * sizeof(uint64_t)));
    return frames;
}

static struct etw_stack keep_stack(struct etw_emitter *self, struct etw_stack stack)
{
    stack.kernel = keep(self, stack.kernel);
    stack.user = keep(self, stack.user);
    return stack;
}

static void keep_forced_walk(struct etw_emitter *self, struct etw_origin origin,
                             struct etw_stack stack)
{
    struct etw_held *walk = map_get_pointer(&self->forced_walks, origin.tid, 0);
    /* A thread that is preempted during a forced walk is walked again, maybe without its user
     * half. */
    if (walk && !stack.user.count)
        return;
    walk = walk ?: heap_allocate(1, sizeof(*walk));
    *walk = (struct etw_held){origin, .stack = keep_stack(self, stack)};
    map_put_pointer(&self->forced_walks, origin.tid, 0, walk);
}

/* In a gap since its forced walk, the thread may have gone on to another wait. */
static const struct etw_held *find_forced_walk(const struct etw_emitter *self,
                                               struct etw_origin origin)
{
    const struct etw_held *walk = map_get_pointer(&self->forced_walks, origin.tid, 0);
    if (!walk)
        return NULL;
    struct etw_time_range gap =
        etw_gaps_within(self->gaps, (struct etw_time_range){walk->origin.ticks, origin.ticks});
    return gap.start == gap.end ? walk : NULL;
}

void etw_emitter_send(struct etw_emitter *emitter, struct etw_origin origin,
                      const struct etw_deferred *deferred, struct etw_stack stack)
{
    if (deferred->is_forced_walk) {
        keep_forced_walk(emitter, origin, stack);
        return;
    }
    const struct etw_held *walk =
        deferred->had_forced_walk ? find_forced_walk(emitter, origin) : NULL;
    if (walk && !stack.user.count)
        stack = walk->stack;
    if (emitter->followed && !emitter->knows_files && deferred->file.slot &&
        !etw_files_path(emitter->files, deferred->file) && is_followed(emitter, origin.pid) &&
        emitter->held.count < MAX_HELD_EVENTS) {
        array_push(&emitter->held,
                   (struct etw_held){origin, *deferred, keep_stack(emitter, stack)});
    } else {
        send(emitter, origin, deferred, stack);
    }
}

static bool depends_on(const struct etw_held *held, const struct etw_metadata_entry *entry)
{
    if (held->origin.pid != entry->pid || entry->subject == ETW_SUBJECT_PROCESS)
        return held->origin.pid == entry->pid;
    if (entry->subject == ETW_SUBJECT_THREAD)
        return held->origin.tid == entry->tid;
    for (size_t index = 0; index < held->stack.user.count; index++) {
        if (held->stack.user.addresses[index] - entry->start < entry->end - entry->start)
            return true;
    }
    return false;
}

void etw_emitter_release(struct etw_emitter *emitter, const struct etw_metadata_entry *entry)
{
    if (entry && (entry->phase != ETW_ENDED || !is_followed(emitter, entry->pid)))
        return;
    size_t kept = 0;
    array_each (held, &emitter->held) {
        if (!entry || depends_on(held, entry))
            send(emitter, held->origin, &held->deferred, held->stack);
        else
            emitter->held.items[kept++] = *held;
    }
    emitter->held.count = kept;
}

void etw_emitter_deinit(struct etw_emitter *emitter)
{
    array_deinit(&emitter->held);
    map_each (entry, &emitter->forced_walks)
        free(entry->pointer);
    map_deinit(&emitter->forced_walks);
    intern_deinit(&emitter->stacks);
}

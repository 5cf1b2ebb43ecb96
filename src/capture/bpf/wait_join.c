#include "capture/bpf/wait_join.h"

#include "model/stack_limits.h"
#include <string.h>

#include "arch/linux/thread_regs.h"
#include "base/array.h"
#include "base/buffer.h"
#include "capture/linux/blocked_call.h"
#include "capture/linux/thread_plan.h"
#include "os/os.h"

#define RECENT_WAIT (2 * SECOND)

enum {
    MAX_WAITS_OF_A_CALL = 4096,
    MAX_EARLY_COPY_BYTES = 8 << 20,
};

struct joining_thread {
    ARRAY(struct record_wait) waits;
    /* The stack that came ahead: */
    uint64_t time;
    uint64_t stack_base;
    struct registers registers;
    struct stack_copy stack;
    struct buffer bytes;
    struct buffer items;
    ARRAY(struct stack_segment) segments;
};

struct earlier_wait {
    struct wait_call call;
    struct wait wait;
    char object[];
};

static struct joining_thread *thread_for(struct wait_join *join, uint32_t tid)
{
    struct joining_thread *thread = map_get_pointer(&join->threads, tid, 0);
    if (!thread) {
        thread = heap_allocate(1, sizeof(*thread));
        map_put_pointer(&join->threads, tid, 0, thread);
    }
    return thread;
}

static void thread_destroy(struct joining_thread *thread)
{
    array_deinit(&thread->waits);
    buffer_deinit(&thread->bytes);
    buffer_deinit(&thread->items);
    array_deinit(&thread->segments);
    free(thread);
}

static struct event event_of(const struct wait_join *join, const struct record_wait *wait,
                             enum event_kind kind)
{
    return (struct event){kind, wait->prefix.time + join->clock_offset, wait->pid, wait->tid,
                          .thread_name =
                              memchr(wait->name, 0, sizeof(wait->name)) ? wait->name : NULL};
}

void wait_join_add_blocked(struct wait_join *join, const struct record_blocked *blocked)
{
    struct wait_call call = {.word_size = (uint8_t)blocked->word_size};
    struct registers registers = {0};
    if (map_get_pointer(&join->earlier, blocked->tid, 0) ||
        !blocked_call_read(blocked->tid, &call, &registers) || !registers.known)
        return;
    struct wait wait = blocked_call_classify(&join->files, blocked->tid, &call);
    size_t size = wait.object ? strlen(wait.object) + 1 : 0;
    struct earlier_wait *earlier = heap_allocate(1, sizeof(*earlier) + size);
    earlier->call = call;
    earlier->wait = (struct wait){wait.kind, wait.flags, .address = wait.address};
    if (wait.object)
        earlier->wait.object = memcpy(earlier->object, wait.object, size);
    map_put_pointer(&join->earlier, blocked->tid, 0, earlier);
}

static struct wait classify(struct wait_join *join, const struct record_wait *wait)
{
    static const enum syscall_kind resumed[] = {[RESUMES_SLEEP] = SYSCALL_SLEEP,
                                                [RESUMES_POLL] = SYSCALL_POLL,
                                                [RESUMES_FUTEX] = SYSCALL_FUTEX};
    struct wait_call call = {
        wait->call,        {wait->arguments[0], wait->arguments[1], wait->arguments[2]},
        wait->word_size,   wait->is_uninterruptible && wait->word_size,
        wait->is_for_disk, resumed[wait->resumes % COUNT_OF(resumed)]};
    const struct earlier_wait *earlier =
        wait->began_earlier ? map_get_pointer(&join->earlier, wait->tid, 0) : NULL;
    if (earlier && earlier->wait.object && earlier->call.number == call.number &&
        memcmp(earlier->call.arguments, call.arguments, sizeof(call.arguments)) == 0)
        return earlier->wait;
    if (!wait->file.mode)
        return wait_call_classify(&call, NULL);
    struct wait_file file = file_names_format(&join->files.names, &wait->file);
    file.interest = wait->interest;
    return wait_call_classify(&call, &file);
}

static void forget_earlier(struct wait_join *join, const struct record_wait *wait)
{
    if (!wait->began_earlier)
        return;
    free(map_get_pointer(&join->earlier, wait->tid, 0));
    map_remove(&join->earlier, wait->tid, 0);
}

/* It has never run, so it has no user frames to lose. */
static bool is_new_thread(const struct record_wait *wait)
{
    return !wait->switches && !wait->began_earlier && !wait->times.is_merged;
}

/* A thread that has timed out, and has not run yet, may only try the same lock again. Its call is
 * unknown if it ran before it was listed. */
static bool is_still_waiting(const struct record_wait *wait, enum wait_kind kind)
{
    return !wait->times.ready_weight ||
           (!wait->times.wakeup && (kind == WAIT_CONDITION || !wait->word_size));
}

/* `stack` gives the user side alone, or says that it is missing. Returns whether it gave a wait in
 * which the thread is still blocked. */
static bool deliver(struct wait_join *join, const struct record_wait *wait,
                    struct event_stack stack, unsigned last_flag, struct event_sink *sink)
{
    const struct record_times *times = &wait->times;
    if (last_flag && stack.cut && times->blocked_weight + times->ready_weight < join->negligible)
        return false;
    if ((is_new_thread(wait) && wait->kernel_frame_count) || wait->source == SOURCE_KERNEL_THREAD)
        stack.cut = STACK_WHOLE;
    stack.kernel_frames = (const uint64_t *)wait->kernel_frames;
    stack.kernel_frame_count = MIN(wait->kernel_frame_count, RECORD_WAIT_FRAMES);
    struct event event = event_of(join, wait, EVENT_WAIT);
    event.stack = stack;
    struct wait_event *sample = &event.wait;
    unsigned first_flag = wait->began_earlier ? WAIT_BEGAN_EARLIER : 0;
    unsigned flags = times->is_reconstructed ? WAIT_RECONSTRUCTED : 0;
    unsigned unfinished = 0;
    if (times->blocked_weight) {
        sample->since = times->woken - times->blocked + join->clock_offset;
        sample->weight = times->blocked_weight;
        sample->wakeup = times->is_merged ? 0 : times->wakeup;
        sample->details = classify(join, wait);
        sample->details.length = times->is_merged ? 0 : times->blocked;
        unfinished = is_still_waiting(wait, sample->details.kind) ? last_flag : 0;
        sample->details.flags |= flags | first_flag | unfinished;
        last_flag &= ~unfinished;
        sample->progress = sample->details.flags & WAIT_UNFINISHED ? wait->switches : 0;
        sink->on_event(sink, &event);
    }
    forget_earlier(join, wait);
    if (times->ready_weight) {
        bool was_woken = times->was_woken || is_new_thread(wait);
        enum wait_kind kind = was_woken ? WAIT_RUN_QUEUE : WAIT_PREEMPTED;
        sample->since = times->woken + join->clock_offset;
        sample->weight = times->ready_weight;
        sample->wakeup = 0;
        sample->details = (struct wait){wait->was_throttled ? WAIT_THROTTLED : kind,
                                        flags | (was_woken ? 0 : first_flag) | last_flag,
                                        .length = times->is_merged ? 0 : times->ready};
        sink->on_event(sink, &event);
    }
    return unfinished;
}

/* A thread that was awake at the end may have been between two tries of one lock. */
static void deliver_possible_retry(const struct wait_join *join, const struct record_wait *wait,
                                   struct event_sink *sink)
{
    struct event event = event_of(join, wait, EVENT_WAIT);
    event.stack = EVENT_STACK_MISSING;
    event.wait = (struct wait_event){event.time - 1,
                                     1,
                                     {WAIT_CONDITION, WAIT_UNFINISHED | WAIT_RETRIES, .length = 1},
                                     .progress = wait->switches};
    sink->on_event(sink, &event);
}

static void deliver_waiting(struct wait_join *join, uint32_t tid, struct event_stack stack,
                            struct event_sink *sink)
{
    struct joining_thread *thread = map_get_pointer(&join->threads, tid, 0);
    if (!thread)
        return;
    array_each (wait, &thread->waits)
        deliver(join, wait, stack, 0, sink);
    map_remove(&join->threads, tid, 0);
    thread_destroy(thread);
}

static void deliver_totals(const struct wait_join *join, const struct record_wait *wait,
                           struct event_sink *sink)
{
    const struct record_totals *totals = &wait->totals;
    uint64_t end = wait->times.since + join->clock_offset;
    struct event event = event_of(join, wait, EVENT_RUNNING);
    event.running =
        (struct running_event){.since = end - totals->ran,
                               .weight = MAX(totals->ran, 1),
                               .off_cpu = {totals->ready, totals->blocked, totals->missed_events}};
    sink->on_event(sink, &event);
    if (!totals->stolen_weight)
        return;
    event.kind = EVENT_WAIT;
    event.stack = EVENT_STACK_MISSING;
    event.wait = (struct wait_event){.since = end - totals->stolen_weight,
                                     .weight = totals->stolen_weight,
                                     .details = {.kind = WAIT_STOLEN}};
    sink->on_event(sink, &event);
}

static struct event_stack kept_stack(struct joining_thread *thread)
{
    return (struct event_stack){.registers = &thread->registers,
                                .copy = &thread->stack,
                                .base = thread->stack_base,
                                .copied = cursor_over(thread->items.bytes, thread->items.size)};
}

/* The result borrows the registers, and lasts until the next call. */
static struct event_stack copy_blocked(struct wait_join *join, const struct record_wait *wait,
                                       struct registers *registers)
{
    *registers = thread_regs_from_saved(&wait->registers, wait->word_size);
    const struct copy_plan *plan = plan_table_find(
        join->plans, (struct plan_key){wait->stack_base, wait->code_start, wait->pid});
    struct cursor copied = thread_plan_run(&join->runner, plan, wait->tid, registers,
                                           wait->thread_pointer, wait->stack_base, join->max_stack);
    uint64_t pointer = registers->values[REGISTER_SP];
    uint64_t size = join->runner.stack_top ? join->runner.stack_top - pointer : wait->stack_size;
    bool is_whole = size <= join->max_stack;
    if (!blocked_stack_copy(&join->blocked, wait->tid, wait->switches, pointer,
                            is_whole ? size : stack_first_copy_size(join->max_stack), is_whole))
        return EVENT_STACK_MISSING;
    return (struct event_stack){.registers = registers,
                                .copy = &join->blocked.copy,
                                .base = wait->stack_base,
                                .copied = copied};
}

/* A late copy is the better one, since the process may have been given a plan meanwhile. */
static bool deliver_blocked(struct wait_join *join, const struct record_wait *wait,
                            struct event_sink *sink)
{
    struct registers registers;
    struct event_stack stack = copy_blocked(join, wait, &registers);
    struct joining_thread *early = map_get_pointer(&join->early_copies, wait->tid, 0);
    if (!stack.registers && early)
        stack = kept_stack(early);
    deliver_waiting(join, wait->tid, stack, sink);
    return deliver(join, wait, stack, WAIT_UNFINISHED, sink);
}

/* Waits share a stack only within one call. If the call has changed, their own stack was lost. */
static void keep_for_stack(struct wait_join *join, const struct record_wait *wait,
                           struct event_sink *sink)
{
    struct joining_thread *thread = thread_for(join, wait->tid);
    const struct record_wait *first = thread->waits.count ? thread->waits.items : wait;
    if (thread->waits.count >= MAX_WAITS_OF_A_CALL ||
        SAVED_SP(&first->registers) != SAVED_SP(&wait->registers) ||
        SAVED_IP(&first->registers) != SAVED_IP(&wait->registers))
        deliver_waiting(join, wait->tid, EVENT_STACK_MISSING, sink);
    thread = thread_for(join, wait->tid);
    array_push(&thread->waits, *wait);
}

static struct event_stack stack_from_ahead(struct wait_join *join, const struct record_wait *wait)
{
    struct joining_thread *thread = map_get_pointer(&join->threads, wait->tid, 0);
    if (!thread ||
        (thread->time - join->clock_offset) / RECORD_LANES != wait->times.since / RECORD_LANES)
        return EVENT_STACK_MISSING;
    return kept_stack(thread);
}

void wait_join_add_wait(struct wait_join *join, const struct record_wait *wait, bool is_last,
                        struct event_sink *sink)
{
    join->count++;
    deliver_totals(join, wait, sink);
    bool is_blocked = false;
    if (wait->source == SOURCE_FOLLOWS) {
        keep_for_stack(join, wait, sink);
    } else if (wait->source == SOURCE_BLOCKED) {
        is_blocked = deliver_blocked(join, wait, sink);
    } else {
        is_blocked = deliver(join, wait,
                             wait->source == SOURCE_AHEAD ? stack_from_ahead(join, wait)
                                                          : EVENT_STACK_MISSING,
                             is_last ? WAIT_UNFINISHED : 0, sink);
        deliver_waiting(join, wait->tid, EVENT_STACK_MISSING, sink);
    }
    if (is_last && !is_blocked)
        deliver_possible_retry(join, wait, sink);
}

static void keep_stack(struct joining_thread *thread, const struct event *event)
{
    const struct stack_copy *stack = event->stack.copy;
    thread->bytes.size = thread->items.size = thread->segments.count = 0;
    buffer_append(&thread->items, event->stack.copied.next, event->stack.copied.left);
    for (size_t index = 0; index < stack->count; index++) {
        array_push(&thread->segments, stack->segments[index]);
        buffer_append(&thread->bytes, stack->segments[index].bytes, stack->segments[index].size);
    }
    const uint8_t *bytes = thread->bytes.bytes;
    array_each (segment, &thread->segments) {
        segment->bytes = bytes;
        bytes += segment->size;
    }
    thread->stack = stack_copy_over(thread->segments.items, stack->count, stack->cut_at);
    thread->registers = *event->stack.registers;
    thread->stack_base = event->stack.base;
    thread->time = event->time;
}

void wait_join_add_stack(struct wait_join *join, const struct event *sample,
                         enum record_purpose purpose, struct event_sink *sink)
{
    if (purpose == PURPOSE_RESUMED)
        deliver_waiting(join, sample->tid, sample->stack, sink);
    else if (sample->stack.registers)
        keep_stack(thread_for(join, sample->tid), sample);
}

/* Returns the size of what it keeps. */
static size_t copy_early(struct wait_join *join, const struct record_wait *wait)
{
    if (wait->source != SOURCE_BLOCKED || map_get_pointer(&join->early_copies, wait->tid, 0))
        return 0;
    struct registers registers;
    struct event sample = {.stack = copy_blocked(join, wait, &registers)};
    if (!sample.stack.registers)
        return 0;
    struct joining_thread *thread = heap_allocate(1, sizeof(*thread));
    keep_stack(thread, &sample);
    map_put_pointer(&join->early_copies, wait->tid, 0, thread);
    return thread->bytes.size + thread->items.size;
}

/* Those that blocked lately are the likeliest to wake, and so come first. */
void wait_join_copy_early(struct wait_join *join, const struct record_wait *waits, size_t count)
{
    size_t size = 0;
    for (size_t index = 0; index < count && size < MAX_EARLY_COPY_BYTES; index++)
        size += waits[index].times.blocked <= RECENT_WAIT ? copy_early(join, &waits[index]) : 0;
    for (size_t index = 0; index < count && size < MAX_EARLY_COPY_BYTES; index++)
        size += waits[index].times.blocked > RECENT_WAIT ? copy_early(join, &waits[index]) : 0;
}

void wait_join_deinit(struct wait_join *join)
{
    map_each (entry, &join->early_copies)
        thread_destroy(entry->pointer);
    map_deinit(&join->early_copies);
    map_each (entry, &join->threads)
        thread_destroy(entry->pointer);
    map_deinit(&join->threads);
    map_each (entry, &join->earlier)
        free(entry->pointer);
    map_deinit(&join->earlier);
    open_files_deinit(&join->files);
    blocked_stack_deinit(&join->blocked);
    plan_runner_deinit(&join->runner);
}

#include "collect/sampler.h"

#include "collect/event_sample.h"
#include "collect/walk/sample_code.h"
#include "model/stack_limits.h"
#include "symbol/constant_symbols.h"
#include "track/runtimes.h"

enum {
    SAMPLES_BEFORE_SIZING = 500,
    MIN_COPY_BYTES = 16 * 1024,
    COPY_HEADROOM = 4,
    /* Past this, the sampler waits for the loader, and the engine's buffers take up the slack. */
    MAX_DEFERRED_BYTES = 8 << 20,
    MIN_GAP_BELOW_MAIN_STACK = 128 << 20, /* SIZE_128M in Linux's arch/x86/mm/mmap.c */
};

static void on_new_frame(struct frame_listener *listener, uint32_t number,
                         const struct frame *frame)
{
    struct sampler *sampler = CONTAINER_OF(listener, struct sampler, listener);
    struct loaded_module *entry = sampler->modules->numbered.items[frame->module - 1];
    symbolizer_submit(sampler->symbolizer, number, frame->offset, entry->symbols);
}

/* A frame that stands for no code, as the leaf of the stack. */
static size_t add_label(struct sampler *sampler, enum sample_label label)
{
    sampler->frames[0] =
        (struct frame){.module = module_table_number(sampler->modules, &sampler->labels[label])};
    return 1;
}

/* A sample's frames, leaf first, but for those that it shares with its thread's last walk. */
struct walked_stack {
    const struct frame *frames;
    struct unwound unwound; /* its count includes the kernel's frames */
    struct thread_walk *thread;
};

/* An interpreter's frames change under the same native ones, so its stacks join no last walk. */
static struct unwound unwind_user_stack(struct sampler *sampler, struct sample_code *code,
                                        const struct event_stack *stack, struct frame *frames,
                                        struct thread_walk *thread)
{
    struct target_memory *memory = splicer_memory(&sampler->splicer, stack);
    if (!splicer_is_needed(code->snapshot)) {
        struct unwound walked = unwind_stack_again(&code->map, stack->registers, memory, frames,
                                                   sampler->limits.max_frames,
                                                   thread ? &thread->last : NULL, &sampler->log);
        if (!splicer_is_needed(code->snapshot))
            return walked;
    }
    if (thread)
        last_walk_truncate(&thread->last, 0);
    return splicer_unwind(&sampler->splicer, code, stack->registers, memory, frames,
                          sampler->limits.max_frames);
}

/* The number of the thread that owns the wait's lock, or 0. */
static uint32_t number_owner(struct sampler *sampler, const struct event *event,
                             const struct wait *wait)
{
    if (!wait->owner_pid)
        return 0;
    struct thread_identity *owner =
        tracker_identify(sampler->tracker, wait->owner_pid, wait->owner_tid, event->time);
    uint32_t number =
        owner->references > 1
            ? module_table_number_thread(sampler->modules, owner)
            : wakers_number_outsider(&sampler->wakers, &owner->thread, sampler->modules->output);
    thread_identity_release(owner);
    return number;
}

/* An engine that has copied the owner's stack gives that as a wakeup. */
static void set_owner(struct sample *sample, uint32_t owner)
{
    if (!owner)
        return;
    if (sample->waker.thread != owner)
        sample->waker = (struct waker){.thread = owner};
    if (sample->wait.flags & WAIT_UNFINISHED)
        sample->wait.flags |= WAIT_HAS_OWNER;
}

/* A waiter that keeps timing out, as one for the GIL does, has no waker to tell who held the lock.
 */
static void match_holder(struct sampler *sampler, const struct event *event,
                         const struct snapshot *snapshot, struct sample *sample)
{
    const struct wait *wait = &sample->wait;
    if (wait->kind == WAIT_LOCK && wait->object && !sample->waker.thread)
        sample->waker = wakers_find_holder(&sampler->wakers, event, wait->address);
    struct attached_runtime attached = {0};
    while (event->kind == EVENT_CPU_SAMPLE && runtimes_next_attached(snapshot, &attached)) {
        uint64_t lock =
            attached.runtime->held_lock ? attached.runtime->held_lock(attached.runtime) : 0;
        if (lock)
            wakers_keep_holder(&sampler->wakers, event, lock,
                               (struct waker){sample->thread, sample->stack, sample->end});
    }
}

static struct walked_stack walk_stack(struct sampler *sampler, const struct event *event,
                                      struct snapshot *snapshot, struct thread_walk *thread)
{
    const struct event_stack *stack = &event->stack;
    struct sample_code code = sample_code_of(sampler->modules, snapshot);
    size_t count = event->kind == EVENT_UNSAMPLED ? add_label(sampler, LABEL_UNSAMPLED)
                   : event->kind == EVENT_SWITCH_COST
                       ? add_label(sampler, LABEL_CONTEXT_SWITCH)
                       : sample_code_kernel_frames(&code, stack, sampler->frames);
    struct frame *frames = sampler->frames + count;
    struct unwound walked = {.end = STACK_WHOLE};
    if (snapshot->has_user_stack)
        walked = unwind_user_stack(sampler, &code, stack, frames, thread);
    else if (event_has_stack(event))
        walked = sample_code_walked_frames(&code, stack, frames, sampler->limits.max_frames);
    walked.count += count;
    return (struct walked_stack){sampler->frames, walked, thread};
}

/* Copies grow past their first size only for stacks whose top was unknown, and only as far as walks
 * really climbed, since a stray frame pointer can also lead past the end of a copy. */
static void note_depth(struct sampler *sampler, const struct event_stack *stack,
                       struct unwound walked)
{
    uint64_t needed = walked.depth;
    if (walked.end == STACK_CUT_COPY_LIMIT) {
        needed = MIN(stack->copy->cut_at - stack->registers->values[REGISTER_SP],
                     sampler->limits.max_stack);
        sampler->cut_copy = MAX(sampler->cut_copy, needed);
    }
    needed = MIN(needed, stack_first_copy_size(sampler->limits.max_stack) / COPY_HEADROOM);
    sampler->deepest = MAX(sampler->deepest, MAX(needed, stack->copy->cut_at ? walked.depth : 0));
}

/* Gives how many are left in `shown_frames`, or `count` without a copy if none is hidden. */
static size_t drop_hidden(struct sampler *sampler, const struct frame *frames, size_t count)
{
    size_t first = 0;
    while (first < count && !frames[first].is_hidden)
        first++;
    if (first == count)
        return count;
    sampler->shown_frames.count = 0;
    for (size_t index = 0; index < count; index++) {
        if (!frames[index].is_hidden)
            array_push(&sampler->shown_frames, frames[index]);
    }
    return sampler->shown_frames.count;
}

/* `nodes` has those of the frames that are shown. A hidden frame gets its caller's. */
static void spread_nodes(uint32_t *nodes, size_t shown, const struct frame *frames, size_t count,
                         uint32_t parent)
{
    for (size_t index = count; index-- > 0 && shown <= index;)
        parent = nodes[index] = frames[index].is_hidden ? parent : nodes[--shown];
}

static struct interned_stack intern_stack(struct sampler *sampler, struct recording_writer *writer,
                                          const struct walked_stack *walked)
{
    struct thread_walk *thread = walked->thread;
    const struct unwound *unwound = &walked->unwound;
    size_t count = drop_hidden(sampler, walked->frames, unwound->count);
    const struct frame *frames =
        count == unwound->count ? walked->frames : sampler->shown_frames.items;
    if (!thread || !thread->last.frames.count)
        return recording_writer_add_stack(writer, frames, count, &sampler->listener);
    uint32_t parent = unwound->joined ? thread->nodes.items[unwound->joined - 1] : 0;
    struct interned_stack stack = recording_writer_extend_stack(
        writer, parent, unwound->joined, frames, count, sampler->nodes, &sampler->listener);
    if (stack.is_cut || !stack.node)
        last_walk_truncate(&thread->last, unwound->joined);
    spread_nodes(sampler->nodes, count, walked->frames, unwound->count, parent);
    thread_walks_update(&sampler->thread_walks, thread, unwound, sampler->nodes);
    return stack;
}

/* Gives the sample its thread and stacks, and writes it. False if it has to wait for a module. */
static bool try_to_write(struct sampler *sampler, const struct event *event,
                         struct snapshot *snapshot, struct sample *sample,
                         const struct walked_stack *walked)
{
    struct frame variable = {0};
    if (sample->wait.address)
        variable =
            frame_at(sampler->modules, snapshot_find_variable(snapshot, sample->wait.address));
    if (!snapshot_end_walk(snapshot)) {
        if (walked->thread)
            last_walk_truncate(&walked->thread->last, 0);
        return false;
    }
    sampler->frame_count = walked->unwound.count;
    sampler->joined_count += walked->unwound.joined > 0;
    enum stack_end end = event->stack.cut ?: walked->unwound.end;
    if (walked->frames && snapshot->has_user_stack)
        note_depth(sampler, &event->stack, walked->unwound);
    sample->thread = module_table_number_thread(sampler->modules, snapshot->thread);
    sample->waker = wakers_take(&sampler->wakers, event_wakeup_id(event));
    set_owner(sample, number_owner(sampler, event, &sample->wait));

    struct recording_writer *writer = recording_output_lock(sampler->modules->output);
    struct interned_stack stack = intern_stack(sampler, writer, walked);
    sample->stack = stack.node;
    sample->end = stack.is_cut ? STACK_CUT_BUDGET : end;
    match_holder(sampler, event, snapshot, sample);
    if (variable.module)
        sample->variable =
            recording_writer_add_stack(writer, &variable, 1, &sampler->listener).node;
    if (event->kind == EVENT_WAKEUP)
        wakers_keep(&sampler->wakers, event->wakeup.id,
                    (struct waker){sample->thread, sample->stack, sample->end});
    else if (!sampler->states || !state_table_take(sampler->states, event, sample))
        recording_writer_add_sample(writer, sample);
    recording_output_unlock(sampler->modules->output);
    return true;
}

/* The same, with the walk before it. `thread` may be NULL. */
static bool try_to_record(struct sampler *sampler, const struct event *event,
                          struct snapshot *snapshot, struct sample *sample,
                          struct thread_walk *thread)
{
    if (sampler->deferred.has_wakeups && event_wakeup_id(event))
        return false;
    struct walked_stack walked = {0};
    if (event_has_stack(event) || event->kind == EVENT_UNSAMPLED)
        walked = walk_stack(sampler, event, snapshot, thread);
    if (event_is_possible_retry(event))
        sample->wait.flags &= ~(unsigned)WAIT_RETRIES;
    if ((event->kind == EVENT_WAIT || event->kind == EVENT_THREAD_STATE) && !snapshot->awaits_load)
        snapshot_describe_wait(snapshot, event, &sample->wait);
    if (event_is_possible_retry(event) &&
        !(sample->wait.flags & WAIT_RETRIES && sample->wait.owner_pid))
        return snapshot_end_walk(snapshot);
    return try_to_write(sampler, event, snapshot, sample, &walked);
}

static bool has_room_for(struct sampler *sampler, const struct event *event)
{
    bool has_room = recording_output_takes_samples(sampler->modules->output);
    sampler->unfitting_count += !has_room && event_is_true_sample(event);
    return has_room;
}

/* Those that come to another module that is not loaded stay deferred. */
static void retry_deferred(struct sampler *sampler)
{
    struct deferred_queue *queue = &sampler->deferred;
    size_t kept = 0;
    queue->has_wakeups = false;
    array_each (deferred, &queue->samples) {
        snapshot_restart_walk(&deferred->snapshot);
        if (!has_room_for(sampler, &deferred->event) ||
            try_to_record(sampler, &deferred->event, &deferred->snapshot, &deferred->sample,
                          NULL)) {
            snapshot_release(&deferred->snapshot);
            continue;
        }
        queue->has_wakeups |= deferred->event.kind == EVENT_WAKEUP;
        queue->samples.items[kept++] = *deferred;
    }
    queue->samples.count = kept;
    if (!kept)
        deferred_queue_deinit(queue);
}

static void flush_deferred(struct sampler *sampler)
{
    while (sampler->deferred.samples.count && tracker_finish_loading(sampler->tracker, true))
        retry_deferred(sampler);
}

/* Takes over the snapshot of a sample that is settled, or that has to wait. */
static void release_or_defer(struct sampler *sampler, bool is_settled, const struct event *event,
                             struct snapshot *snapshot, const struct sample *sample)
{
    if (is_settled) {
        snapshot_release(snapshot);
        return;
    }
    deferred_queue_add(&sampler->deferred, event, snapshot, sample);
    if (sampler->deferred.size > MAX_DEFERRED_BYTES)
        flush_deferred(sampler);
}

static bool try_to_record_job(struct sampler *sampler, struct walk_job *job)
{
    if (!has_room_for(sampler, &job->event)) {
        if (job->thread)
            last_walk_truncate(&job->thread->last, 0);
        return true;
    }
    if (job->needs_owner) {
        snapshot_restart_walk(&job->snapshot);
        return try_to_record(sampler, &job->event, &job->snapshot, &job->sample, job->thread);
    }
    struct sample_code code = sample_code_of(sampler->modules, &job->snapshot);
    size_t count = sample_code_kernel_frames(&code, &job->event.stack, sampler->frames);
    struct walked_stack walked = {
        memcpy(job->frames - count, sampler->frames, count * sizeof(*job->frames)), job->walked,
        job->thread};
    walked.unwound.count += count;
    sampler->worker_count++;
    return try_to_write(sampler, &job->event, &job->snapshot, &job->sample, &walked);
}

/* False if there is none to take back. */
static bool finish_oldest_job(struct sampler *sampler, bool wait)
{
    struct walk_job *job = sampler->workers ? workers_take_back(sampler->workers, wait) : NULL;
    if (!job)
        return false;
    if (job->thread)
        job->thread->is_queued = false;
    release_or_defer(sampler, try_to_record_job(sampler, job), &job->event, &job->snapshot,
                     &job->sample);
    job->event.stack.loan->is_held = false;
    return true;
}

void sampler_finish_jobs(struct sampler *sampler)
{
    while (finish_oldest_job(sampler, true))
        continue;
}

void sampler_flush(struct sampler *sampler)
{
    sampler_finish_jobs(sampler);
    flush_deferred(sampler);
}

void sampler_use_workers(struct sampler *sampler, size_t count)
{
    if (count && !sampler->workers) {
        struct work_queue *chunks = recording_output_defer_compression(sampler->modules->output);
        sampler->workers = workers_create(count, sampler->limits.max_frames, chunks);
    }
    sampler->uses_workers = count;
}

bool sampler_poll(struct sampler *sampler)
{
    sampler_finish_jobs(sampler);
    thread_walks_sweep(&sampler->thread_walks);
    if (tracker_finish_loading(sampler->tracker, false))
        retry_deferred(sampler);
    return tracker_poll(sampler->tracker) || sampler->deferred.samples.count;
}

/* Makes the event's sample, and adds it to the totals. False if it counts for nothing. */
static bool count_sample(struct sampler *sampler, const struct event *event, struct sample *sample)
{
    if (event->kind == EVENT_WAKEUP)
        return true;
    *sample = event_sample_of(event, sampler->period);
    if (!event_sample_place_in_time(sample, event, sampler->modules->output)) {
        wakers_take(&sampler->wakers, event_wakeup_id(event));
        return false;
    }
    sampler->sample_count += event_is_true_sample(event) && sample->weight;
    if (sample->kind == SAMPLE_CPU && event_is_true_sample(event)) {
        if (sampler->cpu_check)
            sample->weight = cpu_check_add_sample(sampler->cpu_check, event, sample->weight);
        sampler->cpu_time += sample->weight;
    }
    return true;
}

/* The thread's last walk, once no worker has it. NULL if this one is not to join it. */
static struct thread_walk *take_thread_walk(struct sampler *sampler, const struct event *event)
{
    bool is_wanted = event_has_stack(event) && event->stack.registers && !sampler->keeps_all_frames;
    struct thread_walk *thread =
        is_wanted ? thread_walks_find(&sampler->thread_walks, event->tid, event->time) : NULL;
    while (
        finish_oldest_job(sampler, (thread && thread->is_queued) ||
                                       (sampler->workers && !workers_have_room(sampler->workers))))
        continue;
    return thread;
}

/* A runtime's state is the main thread's alone, and a wait must follow its wakeup. */
static bool suits_workers(const struct sampler *sampler, const struct event *event,
                          const struct snapshot *snapshot)
{
    return sampler->uses_workers && event->kind == EVENT_CPU_SAMPLE && event->stack.loan &&
           snapshot->has_user_stack && !snapshot->runtimes && !sampler->keeps_all_frames;
}

/* An engine cuts its copy of any stack whose top it cannot see. The first thread's control block is
 * on no stack, but can lie just above a fiber's. */
static uint64_t own_stack_top(const struct event *event)
{
    const struct event_stack *stack = &event->stack;
    uint64_t pointer = stack->registers->values[REGISTER_SP];
    if (event->tid == event->pid && stack->base)
        return stack->base - pointer < MIN_GAP_BELOW_MAIN_STACK ? stack->base : 0;
    if (stack->copy->cut_at || !stack->copy->count)
        return 0;
    const struct stack_segment *last = &stack->copy->segments[stack->copy->count - 1];
    return last->address + last->size;
}

static void on_sample(struct sampler *sampler, const struct event *event)
{
    struct recording_output *output = sampler->modules->output;
    if (event->time < output->origin || event_lies_in_pause(&output->pauses, event))
        return;
    /* Too few jobs to wake a worker can still keep a whole ring from being reused. */
    if (event->kind == EVENT_CPU_SAMPLE && !event->stack.loan)
        finish_oldest_job(sampler, true);
    /* First, since no other walk may come between a snapshot and its own. */
    struct thread_walk *thread = take_thread_walk(sampler, event);
    bool is_wakeup = event->kind == EVENT_WAKEUP;
    struct snapshot snapshot;
    if ((is_wakeup && event->wakeup.is_outside_target) ||
        !tracker_resolve(sampler->tracker, event, &snapshot)) {
        if (is_wakeup)
            wakers_keep_outsider(&sampler->wakers, event, output);
        return;
    }
    struct sample sample = {0};
    if (!has_room_for(sampler, event) || !count_sample(sampler, event, &sample)) {
        snapshot_release(&snapshot);
        return;
    }
    uint64_t file = module_table_file(sampler->modules);
    if (snapshot.has_user_stack)
        event->stack.copy->memory.own_stack_top = own_stack_top(event);
    else
        thread = NULL;
    if (thread)
        thread_walk_prepare(thread, &snapshot, file);
    if (suits_workers(sampler, event, &snapshot))
        workers_add(sampler->workers, event, &snapshot, &sample, thread, file);
    else
        release_or_defer(sampler, try_to_record(sampler, event, &snapshot, &sample, thread), event,
                         &snapshot, &sample);
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct sampler *sampler = CONTAINER_OF(sink, struct sampler, sink);
    if (event_changes_state(event)) {
        tracker_apply(sampler->tracker, event);
        runtime_reports_apply(&sampler->reports, sampler->tracker, event);
    } else if (event_is_runtime_report(event)) {
        runtime_reports_add(&sampler->reports, sampler->tracker, event);
    } else {
        on_sample(sampler, event);
    }
}

static void on_runtime_event(struct event_sink *sink, const struct event *event)
{
    on_event(&CONTAINER_OF(sink, struct sampler, runtime_sink)->sink, event);
}

void sampler_set_file_end(struct sampler *sampler, uint64_t time)
{
    runtime_reports_set_file_end(&sampler->reports, time);
}

void sampler_init(struct sampler *sampler, struct tracker *tracker, struct module_table *modules,
                  struct symbolizer *symbolizer, struct sampler_limits limits, uint64_t period)
{
    *sampler = (struct sampler){
        .sink = {on_event},
        .runtime_sink = {on_runtime_event},
        .listener = {on_new_frame},
        .tracker = tracker,
        .modules = modules,
        .symbolizer = symbolizer,
        .limits = limits,
        .period = period,
        .frames = heap_allocate(MAX_KERNEL_FRAMES + limits.max_frames, sizeof(struct frame)),
        .nodes = heap_allocate(MAX_KERNEL_FRAMES + limits.max_frames, sizeof(uint32_t)),
        .stack_size = stack_first_copy_size(limits.max_stack),
        .labels[LABEL_UNSAMPLED] = {{MODULE_UNSAMPLED, .path = "[unsampled]"},
                                    .symbols = constant_symbols_create_named("[unsampled]")},
        .labels[LABEL_CONTEXT_SWITCH] = {{MODULE_KERNEL, .path = "[kernel]"},
                                         .symbols =
                                             constant_symbols_create_named("[context switch]")},
    };
    runtime_reports_init(&sampler->reports, modules);
}

void sampler_deinit(struct sampler *sampler)
{
    workers_destroy(sampler->workers);
    thread_walks_deinit(&sampler->thread_walks);
    walk_log_deinit(&sampler->log);
    splicer_deinit(&sampler->splicer);
    deferred_queue_deinit(&sampler->deferred);
    free(sampler->frames);
    free(sampler->nodes);
    array_deinit(&sampler->shown_frames);
    wakers_deinit(&sampler->wakers);
    runtime_reports_deinit(&sampler->reports);
    for (size_t label = 0; label < LABEL_COUNT; label++) {
        if (sampler->labels[label].symbols)
            sampler->labels[label].symbols->destroy(sampler->labels[label].symbols);
    }
}

size_t sampler_stack_size(struct sampler *sampler)
{
    size_t size =
        sampler->sample_count < SAMPLES_BEFORE_SIZING ? sampler->stack_size : MIN_COPY_BYTES;
    while (size / COPY_HEADROOM < sampler->deepest && size < sampler->limits.max_stack)
        size *= 2;
    sampler->stack_size = MIN(size, sampler->limits.max_stack);
    return sampler->stack_size;
}

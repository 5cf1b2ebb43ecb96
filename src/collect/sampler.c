#include "collect/sampler.h"

#include "symbol/constant_symbols.h"

enum {
    MAX_KERNEL_FRAMES = 256,
    SAMPLES_BEFORE_SIZING = 500,
    MIN_COPY = 16 * 1024,
    COPY_HEADROOM = 4,
};

static struct frame_walker *find_code(struct code_map *code_map, uint64_t address,
                                      struct frame *frame)
{
    struct sampler *sampler = CONTAINER_OF(code_map, struct sampler, code_map);
    struct loaded_module *entry = sampler->locator->find(sampler->locator, address, &frame->offset);
    if (!entry)
        return NULL;
    frame->module = module_table_number(sampler->modules, entry);
    return entry->walker;
}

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

static size_t add_kernel_frames(struct sampler *sampler, const struct event_stack *stack)
{
    size_t count = 0;
    for (size_t index = 0; index < MIN(stack->kernel_frame_count, MAX_KERNEL_FRAMES); index++) {
        struct frame *frame = &sampler->frames[count];
        *frame = (struct frame){0};
        frame->module = module_table_number(
            sampler->modules,
            sampler->locator->find_in_kernel(
                sampler->locator, stack->kernel_frames[index] - (index > 0), &frame->offset));
        /* Frames whose addresses are hidden all look alike, and one stands for them. */
        if (count == 0 || frame->offset || frame[-1].offset)
            count++;
    }
    return count;
}

static struct unwound take_walked(struct sampler *sampler, const struct event_stack *stack,
                                  const struct sample_context *context, struct frame *frames)
{
    size_t available = stack->user_frame_count - context->skipped_count;
    size_t count = MIN(available, sampler->limits.max_frames);
    for (size_t index = 0; index < count; index++) {
        frames[index].guessed = context->is_approximate && index > 0;
        size_t from = index < context->skipped_from ? index : index + context->skipped_count;
        frames[index].module = 0;
        find_code(&sampler->code_map, stack->user_frames[from] - (index > 0), &frames[index]);
        if (!frames[index].module)
            return (struct unwound){.count = index, .end = STACK_CUT_NO_MAPPING};
    }
    return (struct unwound){.count = count,
                            .end = count < available ? STACK_CUT_FRAME_LIMIT : context->walked_end};
}

/* The sample has been located. */
static struct waker record_stack(struct sampler *sampler, const struct event *event,
                                 const struct sample_context *context)
{
    const struct event_stack *stack = &event->stack;
    size_t count = event->kind == EVENT_UNSAMPLED     ? add_label(sampler, LABEL_UNSAMPLED)
                   : event->kind == EVENT_SWITCH_COST ? add_label(sampler, LABEL_CONTEXT_SWITCH)
                                                      : add_kernel_frames(sampler, stack);
    struct unwound user = {.end = STACK_WHOLE};
    if (context->has_user_stack)
        user = unwind_stack(&sampler->code_map, stack->registers, &stack->copy->memory,
                            sampler->frames + count, sampler->limits.max_frames);
    else if (event_has_stack(event))
        user = take_walked(sampler, stack, context, sampler->frames + count);
    user.end = stack->cut ?: user.end;
    sampler->frame_count = count + user.count;
    uint64_t needed = user.end == STACK_CUT_COPY_LIMIT ? sampler->stack_size : user.depth;
    sampler->deepest = MAX(sampler->deepest, needed);
    struct recording_output *output = sampler->modules->output;
    uint32_t leaf = recording_writer_add_stack(recording_output_lock(output), sampler->frames,
                                               count + user.count, &sampler->listener);
    recording_output_unlock(output);
    return (struct waker){context->thread, leaf, user.end};
}

static uint32_t record_variable(struct sampler *sampler, uint64_t address)
{
    struct locator *locator = sampler->locator;
    struct frame frame = {0};
    struct loaded_module *entry =
        address && locator->find_data ? locator->find_data(locator, address, &frame.offset) : NULL;
    if (!entry)
        return 0;
    frame.module = module_table_number(sampler->modules, entry);
    struct recording_output *output = sampler->modules->output;
    uint32_t stack =
        recording_writer_add_stack(recording_output_lock(output), &frame, 1, &sampler->listener);
    recording_output_unlock(output);
    return stack;
}

/* When the time that the event stands for began. */
static uint64_t start_of(const struct event *event)
{
    switch (event->kind) {
    case EVENT_WAIT:
    case EVENT_DISK_REQUEST:
        return event->wait.since;
    case EVENT_RUNNING:
        return event->running.since;
    case EVENT_CPU_CLOCK:
        return event->cpu_clock.since;
    case EVENT_UNSAMPLED:
        return event->unsampled.since;
    default:
        return event->time;
    }
}

/* The rest are totals. A counter's event without a stack sums up the counter's whole life. */
static bool is_true_sample(const struct event *event)
{
    return event_has_stack(event) &&
           !(event->kind == EVENT_COUNTER && event->stack.cut == STACK_CUT_NO_STACK);
}

/* Whether it is sure to count for nothing, and so not worth unwinding. */
static bool lies_in_pause(const struct pauses *pauses, const struct event *event)
{
    bool is_mark = event->kind == EVENT_CALL && !event->call.count;
    if (!event_has_stack(event) || event->kind == EVENT_WAKEUP || is_mark ||
        !pauses_cover(pauses, start_of(event)))
        return false;
    const struct wait_event *wait = &event->wait;
    return event->kind != EVENT_WAIT ||
           !pauses_scale(pauses, wait->weight, wait->since, wait->details.length ?: wait->weight);
}

/* For what lasts. Time off the CPU is reported as it ends, which is at `seen`. */
static void cut_out_pauses(struct sample *sample, uint64_t since, uint64_t seen,
                           const struct pauses *pauses)
{
    uint64_t length = sample->wait.length ?: sample->weight;
    sample->weight = pauses_scale(pauses, sample->weight, since, length);
    sample->wait.length = pauses_scale(pauses, sample->wait.length, since, length);
    struct off_cpu *off = &sample->off_cpu;
    uint64_t absence = MIN(off->ready + off->blocked, seen);
    off->ready = pauses_scale(pauses, off->ready, seen - absence, absence);
    off->blocked = pauses_scale(pauses, off->blocked, seen - absence, absence);
    if (!sample->weight && (off->ready || off->blocked))
        sample->weight = 1;
}

/* Cuts off what came before the recording or during a pause. False if that is all of it. */
static bool place_in_time(struct sample *sample, const struct event *event,
                          const struct recording_output *output)
{
    uint64_t since = start_of(event);
    sample->time = recording_output_time(output, since);
    if (sample->kind != SAMPLE_WAIT && sample->kind != SAMPLE_RUNNING)
        return true;
    if (since < output->origin) {
        sample->weight -= MIN(sample->weight, output->origin - since);
        sample->wait.length -= MIN(sample->wait.length, output->origin - since);
        sample->wait.flags |= WAIT_BEGAN_EARLIER;
    }
    if (output->pauses.spans.count)
        cut_out_pauses(sample, MAX(since, output->origin), event->time, &output->pauses);
    return sample->weight;
}

/* All of the event's sample but its time, thread and stack. */
static struct sample sample_of(struct sampler *sampler, const struct event *event)
{
    switch (event->kind) {
    case EVENT_WAIT:
    case EVENT_DISK_REQUEST:
        return (struct sample){.kind =
                                   event->kind == EVENT_WAIT ? SAMPLE_WAIT : SAMPLE_DISK_REQUEST,
                               .weight = event->wait.weight,
                               .wait = event->wait.details,
                               .waker = wakers_take(&sampler->wakers, event->wait.wakeup),
                               .variable = record_variable(sampler, event->wait.details.address)};
    case EVENT_CALL:
        return (struct sample){
            .kind = SAMPLE_CALL, .weight = event->call.count, .flags = event->call.flags};
    case EVENT_COUNTER:
        return (struct sample){.kind = SAMPLE_EVENT,
                               .weight = event->counter.count,
                               .flags = event->counter.flags,
                               .event = event->counter.name};
    case EVENT_RUNNING:
        return (struct sample){.kind = SAMPLE_RUNNING,
                               .weight = event->running.weight,
                               .off_cpu = event->running.off_cpu};
    case EVENT_CPU_CLOCK:
        return (struct sample){.kind = SAMPLE_CPU_CLOCK,
                               .weight = event->cpu_clock.counted,
                               .explained = event->cpu_clock.explained};
    case EVENT_UNSAMPLED:
        return (struct sample){.kind = SAMPLE_CPU,
                               .weight = event->unsampled.weight ?: sampler->period,
                               .flags = CPU_IS_UNSAMPLED};
    default:
        return (struct sample){.kind = SAMPLE_CPU, .weight = event->cpu.weight ?: sampler->period};
    }
}

static void record_sample(struct sampler *sampler, const struct event *event, struct waker seen)
{
    struct recording_output *output = sampler->modules->output;
    struct sample sample = sample_of(sampler, event);
    sample.thread = seen.thread;
    sample.stack = seen.stack;
    sample.end = seen.end;
    if (!place_in_time(&sample, event, output))
        return;
    sampler->sample_count += is_true_sample(event) && sample.weight;
    if (sample.kind == SAMPLE_CPU && is_true_sample(event)) {
        if (sampler->cpu_check)
            sample.weight = cpu_check_add_sample(sampler->cpu_check, event, sample.weight);
        sampler->cpu_time += sample.weight;
    }
    recording_writer_add_sample(recording_output_lock(output), &sample);
    recording_output_unlock(output);
}

static void on_sample(struct sampler *sampler, const struct event *event)
{
    struct recording_output *output = sampler->modules->output;
    struct sample_context context = {0};
    if (event->time < output->origin || lies_in_pause(&output->pauses, event))
        return;
    bool is_wakeup = event->kind == EVENT_WAKEUP;
    if ((is_wakeup && event->wakeup.is_outside_target) ||
        !sampler->locator->locate(sampler->locator, event, &context)) {
        if (is_wakeup)
            wakers_keep_outsider(&sampler->wakers, event, output);
        return;
    }
    if (!recording_output_takes_samples(output)) {
        sampler->unfitting_count += is_true_sample(event);
        return;
    }
    struct waker seen = event_has_stack(event) || event->kind == EVENT_UNSAMPLED
                            ? record_stack(sampler, event, &context)
                            : (struct waker){.thread = context.thread};
    if (is_wakeup)
        wakers_keep(&sampler->wakers, event->wakeup.id, seen);
    else
        record_sample(sampler, event, seen);
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct sampler *sampler = CONTAINER_OF(sink, struct sampler, sink);
    if (event_changes_state(event))
        sampler->locator->apply(sampler->locator, event);
    else
        on_sample(sampler, event);
}

void sampler_init(struct sampler *sampler, struct locator *locator, struct module_table *modules,
                  struct symbolizer *symbolizer, struct sampler_limits limits, uint64_t period)
{
    *sampler = (struct sampler){
        .sink = {on_event},
        .listener = {on_new_frame},
        .code_map = {find_code},
        .locator = locator,
        .modules = modules,
        .symbolizer = symbolizer,
        .limits = limits,
        .period = period,
        .frames = heap_allocate(MAX_KERNEL_FRAMES + limits.max_frames, sizeof(struct frame)),
        .stack_size = limits.max_stack,
        .labels[LABEL_UNSAMPLED] = {{MODULE_UNSAMPLED, .path = "[unsampled]"},
                                    .symbols = constant_symbols_create_named("[unsampled]")},
        .labels[LABEL_CONTEXT_SWITCH] = {{MODULE_KERNEL, .path = "[kernel]"},
                                         .symbols =
                                             constant_symbols_create_named("[context switch]")},
    };
}

void sampler_deinit(struct sampler *sampler)
{
    free(sampler->frames);
    wakers_deinit(&sampler->wakers);
    for (size_t label = 0; label < LABEL_COUNT; label++) {
        if (sampler->labels[label].symbols)
            sampler->labels[label].symbols->destroy(sampler->labels[label].symbols);
    }
}

size_t sampler_stack_size(struct sampler *sampler)
{
    if (sampler->sample_count < SAMPLES_BEFORE_SIZING)
        return sampler->stack_size;
    size_t size = MIN_COPY;
    while (size / COPY_HEADROOM < sampler->deepest && size < sampler->limits.max_stack)
        size *= 2;
    sampler->stack_size = MIN(size, sampler->limits.max_stack);
    return sampler->stack_size;
}

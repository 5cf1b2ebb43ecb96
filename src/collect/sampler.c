#include "collect/sampler.h"

#include "symbol/label.h"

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

static size_t add_kernel_frames(struct sampler *sampler, const struct sample_event *sample)
{
    if (sample->label) {
        struct loaded_module *label = &sampler->labels[sample->label];
        sampler->frames[0] = (struct frame){.module = module_table_number(sampler->modules, label)};
        return 1;
    }
    size_t count = 0;
    for (size_t index = 0; index < MIN(sample->kernel_frame_count, MAX_KERNEL_FRAMES); index++) {
        struct frame *frame = &sampler->frames[count];
        *frame = (struct frame){0};
        frame->module = module_table_number(
            sampler->modules,
            sampler->locator->find_in_kernel(
                sampler->locator, sample->kernel_frames[index] - (index > 0), &frame->offset));
        /* Frames whose addresses are hidden all look alike, and one stands for them. */
        if (count == 0 || frame->offset || frame[-1].offset)
            count++;
    }
    return count;
}

static struct unwound take_walked(struct sampler *sampler, const struct sample_event *sample,
                                  const struct sample_context *context, struct frame *frames)
{
    if (sample->label == LABEL_UNSAMPLED)
        return (struct unwound){.end = STACK_WHOLE};
    size_t available = sample->user_frame_count - context->skipped_count;
    size_t count = MIN(available, sampler->limits.max_frames);
    for (size_t index = 0; index < count; index++) {
        frames[index].guessed = context->is_approximate && index > 0;
        size_t from = index < context->skipped_from ? index : index + context->skipped_count;
        frames[index].module = 0;
        find_code(&sampler->code_map, sample->user_frames[from] - (index > 0), &frames[index]);
        if (!frames[index].module)
            return (struct unwound){.count = index, .end = STACK_CUT_NO_MAPPING};
    }
    return (struct unwound){.count = count,
                            .end = count < available ? STACK_CUT_FRAME_LIMIT : context->walked_end};
}

/* The sample has been located. */
static struct waker record_stack(struct sampler *sampler, const struct sample_event *sample,
                                 const struct sample_context *context)
{
    size_t count = add_kernel_frames(sampler, sample);
    struct unwound user = context->has_user_stack
                              ? unwind_stack(&sampler->code_map, sample->registers, sample->stack,
                                             sampler->frames + count, sampler->limits.max_frames)
                              : take_walked(sampler, sample, context, sampler->frames + count);
    user.end = sample->cut ?: user.end;
    sampler->frame_count = count + user.count;
    uint64_t needed = user.end == STACK_CUT_COPY_LIMIT ? sampler->stack_size : user.depth;
    sampler->deepest = MAX(sampler->deepest, needed);
    struct recording_output *output = sampler->modules->output;
    uint32_t stack = recording_writer_add_stack(recording_output_lock(output), sampler->frames,
                                                count + user.count, &sampler->listener);
    recording_output_unlock(output);
    return (struct waker){context->thread, stack, user.end};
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

static uint64_t start_of(const struct event *event)
{
    enum sample_kind kind = event->sample.kind;
    bool is_instant = kind == SAMPLE_CPU || kind == SAMPLE_CALL || kind == SAMPLE_EVENT;
    return is_instant && event->sample.label != LABEL_UNSAMPLED ? event->time : event->sample.since;
}

static bool has_stack(const struct sample_event *sample)
{
    return sample->kind != SAMPLE_RUNNING && sample->kind != SAMPLE_CPU_CLOCK;
}

/* The rest are totals. One of a counter has no stack, and sums up the counter's whole life. */
static bool is_true_sample(const struct sample_event *sample)
{
    return has_stack(sample) && sample->label != LABEL_UNSAMPLED &&
           !(sample->kind == SAMPLE_EVENT && sample->lacks_stack);
}

/* Whether it is sure to count for nothing, and so not worth unwinding. */
static bool lies_in_pause(const struct pauses *pauses, const struct event *event)
{
    const struct sample_event *sample = &event->sample;
    bool is_mark = sample->kind == SAMPLE_CALL && !sample->weight;
    if (!pauses_cover(pauses, start_of(event)) || is_mark || sample->is_waker ||
        !has_stack(sample) || sample->label == LABEL_UNSAMPLED)
        return false;
    return sample->kind != SAMPLE_WAIT || !pauses_scale(pauses, sample->weight, sample->since,
                                                        sample->wait.length ?: sample->weight);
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

static void record_sample(struct sampler *sampler, const struct event *event, struct waker seen)
{
    const struct sample_event *reported = &event->sample;
    struct recording_output *output = sampler->modules->output;
    bool may_weigh_nothing = reported->kind == SAMPLE_CALL || reported->kind == SAMPLE_CPU_CLOCK;
    struct sample sample = {
        .weight = reported->weight || may_weigh_nothing ? reported->weight : sampler->period,
        .thread = seen.thread,
        .stack = seen.stack,
        .kind = reported->kind,
        .end = seen.end,
        .wait = reported->wait,
        .off_cpu = reported->off_cpu,
        .flags = reported->label == LABEL_UNSAMPLED ? CPU_IS_UNSAMPLED : reported->flags,
        .explained = reported->explained,
        .waker = wakers_take(&sampler->wakers, reported->wakeup),
        .variable = record_variable(sampler, reported->wait.address),
    };
    if (!place_in_time(&sample, event, output))
        return;
    sampler->sample_count += is_true_sample(reported) && sample.weight;
    if (sample.kind == SAMPLE_CPU && is_true_sample(reported)) {
        if (sampler->cpu_check)
            sample.weight = cpu_check_add_sample(sampler->cpu_check, event, sample.weight);
        sampler->cpu_time += sample.weight;
    }
    struct recording_writer *writer = recording_output_lock(output);
    if (sample.kind != SAMPLE_EVENT)
        recording_writer_add_sample(writer, &sample);
    sample.kind = SAMPLE_EVENT;
    for (size_t index = 0; index < reported->count_count; index++) {
        sample.event = reported->counts[index].event;
        sample.weight = reported->counts[index].count;
        sample.flags = reported->counts[index].flags;
        recording_writer_add_sample(writer, &sample);
    }
    recording_output_unlock(output);
}

static void on_sample(struct sampler *sampler, const struct event *event)
{
    struct recording_output *output = sampler->modules->output;
    struct sample_context context = {0};
    if (event->time < output->origin || lies_in_pause(&output->pauses, event))
        return;
    if (event->sample.is_outsider || !sampler->locator->locate(sampler->locator, event, &context)) {
        if (event->sample.is_waker)
            wakers_keep_outsider(&sampler->wakers, event, output);
        return;
    }
    if (!recording_output_takes_samples(output)) {
        sampler->unfitting_count += is_true_sample(&event->sample);
        return;
    }
    struct waker seen = has_stack(&event->sample) ? record_stack(sampler, &event->sample, &context)
                                                  : (struct waker){.thread = context.thread};
    if (event->sample.is_waker)
        wakers_keep(&sampler->wakers, event->sample.wakeup, seen);
    else
        record_sample(sampler, event, seen);
}

static void on_event(struct event_sink *sink, const struct event *event)
{
    struct sampler *sampler = CONTAINER_OF(sink, struct sampler, sink);
    if (event->kind == EVENT_SAMPLE)
        on_sample(sampler, event);
    else
        sampler->locator->apply(sampler->locator, event);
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
                                    .symbols = label_create("[unsampled]")},
        .labels[LABEL_CONTEXT_SWITCH] = {{MODULE_KERNEL, .path = "[kernel]"},
                                         .symbols = label_create("[context switch]")},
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

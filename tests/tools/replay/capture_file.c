#include "capture_file.h"

#define CODE(codec, field) ((field) = (__typeof__(field))codec_number(codec, field))

uint64_t codec_number(struct codec *codec, uint64_t value)
{
    if (!codec->output)
        return cursor_u64(&codec->input);
    buffer_append(codec->output, &value, sizeof(value));
    return value;
}

const void *codec_bytes(struct codec *codec, const void *bytes, size_t *size)
{
    uint64_t length = codec_number(codec, bytes ? *size : UINT64_MAX);
    *size = 0;
    if (length == UINT64_MAX)
        return NULL;
    size_t padding = 8 - length % 8;
    if (codec->output) {
        buffer_append(codec->output, bytes, length);
        buffer_append(codec->output, &(uint64_t){0}, padding);
    } else {
        bytes = cursor_bytes(&codec->input, length);
        if (cursor_unsigned(&codec->input, padding))
            cursor_fail(&codec->input);
    }
    *size = codec->input.failed ? 0 : length;
    return codec->input.failed ? "" : bytes;
}

const char *codec_text(struct codec *codec, const char *text)
{
    return codec_bytes(codec, text, &(size_t){text ? strlen(text) : 0});
}

static const uint64_t *code_frames(struct codec *codec, const uint64_t *frames, size_t *count)
{
    size_t size = *count * sizeof(*frames);
    frames = codec_bytes(codec, frames, &size);
    *count = size / sizeof(*frames);
    return frames;
}

static void code_copy(struct codec *codec, struct event_stack *stack, struct event_storage *storage)
{
    struct registers *registers = &storage->registers;
    struct stack_copy copy = {0};
    if (codec->output) {
        *registers = *stack->registers;
        copy = stack->copy ? *stack->copy : copy;
    }
    CODE(codec, registers->word_size);
    CODE(codec, registers->known);
    for (size_t index = 0; index < REGISTER_COUNT; index++)
        CODE(codec, registers->values[index]);
    CODE(codec, copy.cut_at);
    CODE(codec, copy.count);
    storage->segments.count = 0;
    for (size_t index = 0; index < copy.count && !codec->input.failed; index++) {
        struct stack_segment segment =
            copy.segments ? copy.segments[index] : (struct stack_segment){0};
        CODE(codec, segment.address);
        segment.bytes = codec_bytes(codec, segment.bytes, &segment.size);
        array_push(&storage->segments, segment);
    }
    storage->copy = stack_copy_over(storage->segments.items, storage->segments.count, copy.cut_at);
    stack->registers = registers;
    stack->copy = &storage->copy;
}

static void code_stack(struct codec *codec, struct event_stack *stack,
                       struct event_storage *storage)
{
    stack->kernel_frames = code_frames(codec, stack->kernel_frames, &stack->kernel_frame_count);
    stack->user_frames = code_frames(codec, stack->user_frames, &stack->user_frame_count);
    CODE(codec, stack->base);
    CODE(codec, stack->cut);
    stack->copied.next = codec_bytes(codec, stack->copied.next, &stack->copied.left);
    if (codec_number(codec, stack->registers != NULL))
        code_copy(codec, stack, storage);
}

static void code_wait(struct codec *codec, struct wait_event *wait)
{
    CODE(codec, wait->since);
    CODE(codec, wait->weight);
    CODE(codec, wait->wakeup);
    CODE(codec, wait->details.kind);
    CODE(codec, wait->details.flags);
    CODE(codec, wait->details.length);
    CODE(codec, wait->details.address);
    CODE(codec, wait->details.bytes);
    wait->details.object = codec_text(codec, wait->details.object);
    wait->details.device = codec_text(codec, wait->details.device);
    CODE(codec, wait->progress);
}

static void code_sample(struct codec *codec, struct event *event)
{
    switch (event->kind) {
    case EVENT_WAIT:
    case EVENT_DISK_REQUEST:
    case EVENT_THREAD_STATE:
        code_wait(codec, &event->wait);
        break;
    case EVENT_WAKEUP:
        CODE(codec, event->wakeup.id);
        CODE(codec, event->wakeup.is_outside_target);
        break;
    case EVENT_CALL:
        CODE(codec, event->call.count);
        CODE(codec, event->call.flags);
        break;
    case EVENT_COUNTER:
        event->counter.name = codec_text(codec, event->counter.name);
        CODE(codec, event->counter.count);
        CODE(codec, event->counter.flags);
        break;
    case EVENT_RUNNING:
        CODE(codec, event->running.since);
        CODE(codec, event->running.weight);
        CODE(codec, event->running.off_cpu.ready);
        CODE(codec, event->running.off_cpu.blocked);
        CODE(codec, event->running.off_cpu.missed_events);
        break;
    case EVENT_CPU_CLOCK:
        CODE(codec, event->cpu_clock.since);
        CODE(codec, event->cpu_clock.counted);
        CODE(codec, event->cpu_clock.explained);
        CODE(codec, event->cpu_clock.run_delay);
        break;
    case EVENT_UNSAMPLED:
        CODE(codec, event->unsampled.since);
        CODE(codec, event->unsampled.weight);
        break;
    default:
        CODE(codec, event->cpu.weight);
        CODE(codec, event->cpu.may_be_idle);
        CODE(codec, event->cpu.follows_preemption);
        break;
    }
}

static void code_change(struct codec *codec, struct event *event)
{
    switch (event->kind) {
    case EVENT_MAPPING:
        CODE(codec, event->mapping.start);
        CODE(codec, event->mapping.end);
        CODE(codec, event->mapping.file_offset);
        CODE(codec, event->mapping.inode);
        event->mapping.path = codec_text(codec, event->mapping.path);
        break;
    case EVENT_START:
        CODE(codec, event->start.parent_pid);
        CODE(codec, event->start.parent_tid);
        break;
    case EVENT_EXEC:
    case EVENT_RENAME:
        event->name = codec_text(codec, event->name);
        break;
    case EVENT_HISTORY_LOST:
        CODE(codec, event->lost_until);
        break;
    case EVENT_PROCESS:
        event->process.name = codec_text(codec, event->process.name);
        break;
    case EVENT_START_TIME:
        CODE(codec, event->start_time);
        break;
    default:
        /* What an EVENT_KERNEL_CODE changes is in the host's answers. */
        break;
    }
}

void capture_code_event(struct codec *codec, struct event *event, struct event_storage *storage)
{
    CODE(codec, event->kind);
    CODE(codec, event->time);
    CODE(codec, event->pid);
    CODE(codec, event->tid);
    if (event_changes_state(event)) {
        code_change(codec, event);
        return;
    }
    event->thread_name = codec_text(codec, event->thread_name);
    code_stack(codec, &event->stack, storage);
    code_sample(codec, event);
}

void capture_code_answer(struct codec *codec, struct answer *answer)
{
    CODE(codec, answer->status);
    CODE(codec, answer->value);
    CODE(codec, answer->extra);
    answer->bytes = codec_bytes(codec, answer->bytes, &answer->size);
}

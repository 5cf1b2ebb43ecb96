#include "collect/deferred.h"

#include <string.h>

#include "arch/registers.h"
#include "track/tracker.h"

static void *copy_bytes(struct deferred_queue *queue, const void *bytes, size_t size)
{
    queue->size += size;
    return bytes ? arena_copy(&queue->storage, bytes, size) : NULL;
}

static const char *copy_text(struct deferred_queue *queue, const char *text)
{
    return copy_bytes(queue, text, text ? strlen(text) : 0);
}

static struct event_stack copy_stack(struct deferred_queue *queue, struct event_stack stack)
{
    stack.kernel_frames =
        copy_bytes(queue, stack.kernel_frames, stack.kernel_frame_count * sizeof(uint64_t));
    stack.user_frames =
        copy_bytes(queue, stack.user_frames, stack.user_frame_count * sizeof(uint64_t));
    stack.loan = NULL;
    stack.copied.next = copy_bytes(queue, stack.copied.next, stack.copied.left);
    stack.registers = copy_bytes(queue, stack.registers, sizeof(*stack.registers));
    stack.copy = stack.registers ? copy_bytes(queue, stack.copy, sizeof(*stack.copy)) : NULL;
    if (!stack.copy)
        return stack;
    struct stack_segment *segments =
        copy_bytes(queue, stack.copy->segments, stack.copy->count * sizeof(*segments));
    for (size_t index = 0; segments && index < stack.copy->count; index++)
        segments[index].bytes = copy_bytes(queue, segments[index].bytes, segments[index].size);
    stack.copy->segments = segments;
    return stack;
}

void deferred_queue_add(struct deferred_queue *queue, const struct event *event,
                        const struct snapshot *snapshot, const struct sample *sample)
{
    struct deferred_sample added = {*event, *snapshot, *sample};
    added.event.thread_name = NULL;
    added.event.stack = copy_stack(queue, event->stack);
    added.snapshot.copied = added.event.stack.copied;
    added.sample.wait.object = copy_text(queue, sample->wait.object);
    added.sample.wait.device = copy_text(queue, sample->wait.device);
    added.sample.event = copy_text(queue, sample->event);
    if (event->kind == EVENT_WAIT || event->kind == EVENT_DISK_REQUEST ||
        event->kind == EVENT_THREAD_STATE)
        added.event.wait.details = added.sample.wait;
    else if (event->kind == EVENT_COUNTER)
        added.event.counter.name = added.sample.event;
    array_push(&queue->samples, added);
    queue->size += sizeof(added);
    queue->has_wakeups |= event->kind == EVENT_WAKEUP;
}

void deferred_queue_deinit(struct deferred_queue *queue)
{
    array_each (deferred, &queue->samples)
        snapshot_release(&deferred->snapshot);
    array_deinit(&queue->samples);
    arena_deinit(&queue->storage);
    *queue = (struct deferred_queue){0};
}

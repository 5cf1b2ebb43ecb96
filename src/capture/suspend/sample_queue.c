#include "capture/suspend/sample_queue.h"

#include <string.h>

#include "arch/registers.h"
#include "model/stack_copy.h"
#include "os/os.h"

enum {
    CAPACITY = 16 * 1024 * 1024,
};

struct header {
    uint64_t time;
    struct queued_event event;
};

void kept_sample_set(struct kept_sample *sample, const struct snapshot *snapshot,
                     const uint8_t *stack)
{
    sample->event.snapshot = *snapshot;
    sample->stack.size = 0;
    buffer_append(&sample->stack, stack, snapshot->size);
}

void sample_queue_push(struct sample_queue *queue, const struct queued_event *event,
                       const uint8_t *stack)
{
    uint64_t time = event->time ?: os_monotonic_time();
    struct header header = {MIN(time, queue->deadline ?: time), *event};
    pthread_mutex_lock(&queue->lock);
    if (queue->filling.size < CAPACITY || queue->is_unlimited) {
        buffer_append(&queue->filling, &header, sizeof(header));
        buffer_append(&queue->filling, stack, event->snapshot.size);
    } else {
        queue->lost_samples += event->kind == EVENT_CPU_SAMPLE || event->kind == EVENT_WAIT;
    }
    pthread_mutex_unlock(&queue->lock);
}

static void deliver(const struct header *header, const uint8_t *stack, struct event_sink *sink)
{
    const struct queued_event *queued = &header->event;
    const struct snapshot *snapshot = &queued->snapshot;
    struct stack_segment segment = {snapshot->registers.values[REGISTER_SP],
                                    snapshot->size - snapshot->items_size, stack};
    struct stack_copy copy = stack_copy_over(&segment, 1, snapshot->cut_at);
    struct event event = {
        .kind = queued->kind,
        .time = header->time,
        .pid = queued->pid,
        .tid = queued->tid,
        .thread_name = queued->name[0] ? queued->name : NULL,
        .stack = EVENT_STACK_MISSING,
    };
    if (snapshot->registers.known)
        event.stack =
            (struct event_stack){.registers = &snapshot->registers,
                                 .copy = &copy,
                                 .copied = cursor_over(stack + segment.size, snapshot->items_size)};
    if (event.kind == EVENT_CPU_SAMPLE)
        event.cpu = (struct cpu_event){.weight = queued->weight};
    else if (event.kind == EVENT_WAIT || event.kind == EVENT_THREAD_STATE)
        event.wait = (struct wait_event){queued->since, queued->weight, queued->wait,
                                         .wakeup = queued->wakeup};
    else if (event.kind == EVENT_WAKEUP)
        event.wakeup = (struct wakeup_event){.id = queued->wakeup};
    sink->on_event(sink, &event);
}

uint64_t sample_queue_deliver(struct sample_queue *queue, struct event_sink *sink)
{
    pthread_mutex_lock(&queue->lock);
    struct buffer full = queue->filling;
    queue->filling = queue->draining;
    uint64_t lost_samples = queue->lost_samples;
    pthread_mutex_unlock(&queue->lock);

    for (size_t offset = 0; offset < full.size;) {
        struct header header;
        memcpy(&header, full.bytes + offset, sizeof(header));
        offset += sizeof(header);
        deliver(&header, full.bytes + offset, sink);
        offset += header.event.snapshot.size;
    }
    full.size = 0;
    queue->draining = full;
    return lost_samples;
}

void sample_queue_deinit(struct sample_queue *queue)
{
    buffer_deinit(&queue->filling);
    buffer_deinit(&queue->draining);
}

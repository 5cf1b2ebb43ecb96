#include "format/etl/events/etw_deferred.h"

void etw_deferred_init(struct etw_deferred_queue *deferred_queue, struct etw_samples *samples)
{
    *deferred_queue = (struct etw_deferred_queue){
        samples, heap_allocate(samples->others.capacity, sizeof(struct etw_deferred))};
}

void etw_deferred_deinit(struct etw_deferred_queue *deferred_queue)
{
    free(deferred_queue->ring);
}

uint64_t etw_deferred_add(struct etw_deferred_queue *deferred_queue, struct etw_origin origin,
                          struct etw_deferred deferred)
{
    struct etw_queue *queue = &deferred_queue->samples->others;
    uint64_t number = queue->next;
    deferred_queue->ring[number % queue->capacity] = deferred;
    etw_queue_add(queue, (struct etw_sample){.ticks = origin.ticks,
                                             .pid = origin.pid,
                                             .tid = origin.tid,
                                             .pointer_size = origin.pointer_size,
                                             .is_in_kernel = true,
                                             .is_final = !origin.pointer_size});
    return number;
}

struct etw_deferred *etw_deferred_find(const struct etw_deferred_queue *deferred_queue,
                                       uint64_t number)
{
    const struct etw_queue *queue = &deferred_queue->samples->others;
    bool is_waiting = number >= queue->oldest && number < queue->next;
    return is_waiting ? &deferred_queue->ring[number % queue->capacity] : NULL;
}

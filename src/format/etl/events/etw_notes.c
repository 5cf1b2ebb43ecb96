#include "format/etl/events/etw_notes.h"

void etw_notes_init(struct etw_notes *notes, struct etw_samples *samples)
{
    *notes = (struct etw_notes){samples,
                                heap_allocate(samples->others.capacity, sizeof(struct etw_note))};
}

void etw_notes_deinit(struct etw_notes *notes)
{
    free(notes->ring);
}

uint64_t etw_notes_add(struct etw_notes *notes, struct etw_origin origin, struct etw_note note)
{
    struct etw_queue *queue = &notes->samples->others;
    uint64_t number = queue->next;
    notes->ring[number % queue->capacity] = note;
    etw_queue_add(queue, (struct etw_sample){.ticks = origin.ticks,
                                             .pid = origin.pid,
                                             .tid = origin.tid,
                                             .pointer_size = origin.pointer_size,
                                             .is_in_kernel = true,
                                             .is_settled = !origin.pointer_size});
    return number;
}

struct etw_note *etw_notes_find(const struct etw_notes *notes, uint64_t number)
{
    const struct etw_queue *queue = &notes->samples->others;
    bool is_waiting = number >= queue->oldest && number < queue->next;
    return is_waiting ? &notes->ring[number % queue->capacity] : NULL;
}

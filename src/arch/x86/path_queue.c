#include "arch/x86/path_queue.h"

void path_queue_add(struct path_queue *queue, const struct path *path, uint64_t address)
{
    if (queue->paths.count == queue->limit)
        return;
    array_push(&queue->paths, *path);
    queue->paths.items[queue->paths.count - 1].address = address;
}

bool path_queue_take(struct path_queue *queue, struct path *path)
{
    if (!queue->paths.count)
        return false;
    struct path *best = queue->paths.items;
    array_each (candidate, &queue->paths) {
        if (candidate->cost <= best->cost)
            best = candidate;
    }
    *path = *best;
    if (best != &queue->paths.items[--queue->paths.count])
        *best = queue->paths.items[queue->paths.count];
    return true;
}

void path_queue_deinit(struct path_queue *queue)
{
    array_deinit(&queue->paths);
}

#include "collect/walk/thread_walks.h"

#include "os/memory.h"
#include "os/os.h"
#include "process/ids.h"

#define MAX_IDLE_TIME SECOND
#define MAX_SIZE (16 * MEGABYTE)

struct thread_walk *thread_walks_find(struct thread_walks *walks, uint32_t tid, uint64_t time)
{
    walks->time = MAX(walks->time, time);
    walks->max_size = walks->max_size ?: memory_fit_buffer(MAX_SIZE);
    struct thread_walk *walk = map_get_pointer(&walks->by_tid, tid, 0);
    if (walk || walks->size >= walks->max_size)
        return walk;
    walk = heap_allocate(1, sizeof(*walk));
    walks->size += walk->size = sizeof(*walk);
    map_put_pointer(&walks->by_tid, tid, 0, walk);
    return walk;
}

void thread_walk_prepare(struct thread_walk *walk, const struct snapshot *snapshot, uint64_t file)
{
    bool has_same_code = walk->code.root == snapshot->code.root;
    if (!has_same_code || walk->file != file || walk->begun_at < snapshot->same_code_since ||
        snapshot->time < walk->used_at)
        last_walk_truncate(&walk->last, 0);
    if (!has_same_code) {
        mapping_tree_release(&walk->code);
        walk->code = mapping_tree_copy(snapshot->code);
    }
    walk->file = file;
    walk->used_at = snapshot->time;
}

static void free_frames(struct thread_walk *walk)
{
    last_walk_deinit(&walk->last);
    array_deinit(&walk->nodes);
}

void thread_walks_update(struct thread_walks *walks, struct thread_walk *walk,
                         const struct unwound *walked, const uint32_t *nodes)
{
    if (!walked->joined)
        walk->begun_at = walk->used_at;
    size_t kept = walk->last.frames.count;
    if (kept)
        array_reserve(&walk->nodes, kept);
    for (size_t depth = walked->joined; depth < kept; depth++)
        walk->nodes.items[depth] = nodes[walked->count - 1 - (depth - walked->joined)];

    size_t size = last_walk_size(&walk->last) + walk->nodes.capacity * sizeof(*nodes);
    walks->size -= walk->size;
    if (walks->size + size > walks->max_size && sizeof(*walk) + size > walk->size) {
        free_frames(walk);
        size = 0;
    }
    walks->size += walk->size = sizeof(*walk) + size;
}

static void destroy(struct thread_walk *walk)
{
    free_frames(walk);
    mapping_tree_release(&walk->code);
    free(walk);
}

void thread_walks_sweep(struct thread_walks *walks)
{
    if (walks->time < walks->next_sweep)
        return;
    walks->next_sweep = walks->time + MAX_IDLE_TIME;
    AUTO_ARRAY id_list idle = {0};
    map_each (entry, &walks->by_tid) {
        if (((struct thread_walk *)entry->pointer)->used_at + MAX_IDLE_TIME < walks->time)
            array_push(&idle, (uint32_t)entry->first);
    }
    array_each (tid, &idle) {
        struct thread_walk *walk = map_get_pointer(&walks->by_tid, *tid, 0);
        walks->size -= walk->size;
        destroy(walk);
        map_remove(&walks->by_tid, *tid, 0);
    }
}

void thread_walks_deinit(struct thread_walks *walks)
{
    map_each (entry, &walks->by_tid)
        destroy(entry->pointer);
    map_deinit(&walks->by_tid);
    *walks = (struct thread_walks){0};
}

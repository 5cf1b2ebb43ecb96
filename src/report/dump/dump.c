#include "report/dump/dump.h"

#include "report/number.h"

const char *dump_state_key(enum dump_state state)
{
    static const char *const keys[DUMP_STATE_COUNT] = {
        [DUMP_DEADLOCKED] = "deadlocked", [DUMP_STOPPED] = "stopped", [DUMP_STUCK] = "stuck",
        [DUMP_RUNNING] = "running",       [DUMP_BLOCKED] = "blocked", [DUMP_IDLE] = "idle",
    };
    return keys[state];
}

/* As in a call tree, an interpreter's own code is left out below the functions that it runs. */
dump_frames dump_frames_of(const struct dump *dump, const struct wait_item *item)
{
    const struct profile *profile = dump->states->profile;
    const struct recording *recording = profile->recording;
    dump_frames frames = {0};
    for (uint32_t node = item->key->stack; node; node = recording->stacks.items[node].parent) {
        uint32_t number = recording->stacks.items[node].frame;
        const struct catalog_frame *frame = &profile->catalog.frames[number];
        const struct frame_name *name = &recording->frames.items[number].name;
        for (uint32_t index = 0; index < frame->count; index++)
            array_push(&frames,
                       (struct dump_frame){waits_function(dump->states, frame->functions[index]),
                                           index < name->count ? &name->locations[index] : NULL,
                                           frame->functions[index], index + 1 < frame->count});
    }
    size_t first = frames.count;
    uint32_t runtime = 0;
    for (size_t index = frames.count; index-- > 0;) {
        const struct catalog_module *module = frames.items[index].function->module;
        if (module->interpreter && module->interpreter == runtime)
            continue;
        runtime = module->runtime;
        frames.items[--first] = frames.items[index];
    }
    frames.count -= first;
    if (first)
        memmove(frames.items, frames.items + first, frames.count * sizeof(*frames.items));
    return frames;
}

/* A frame without a name is named after its function's start, and so needs no line. */
static uint32_t number_path(const struct dump *dump, const struct wait_item *item,
                            struct intern_table *paths)
{
    AUTO_ARRAY dump_frames frames = dump_frames_of(dump, item);
    AUTO_ARRAY ARRAY(uint32_t) words = {0};
    array_push(&words, item->key->end);
    array_each (frame, &frames) {
        array_push(&words, frame->number);
        array_push(&words, frame->location ? frame->location->line : 0);
    }
    return intern_bytes(paths, words.items, words.count * sizeof(*words.items));
}

static enum dump_state state_of(const struct wait_item *item, bool is_in_cycle)
{
    if (item->key->flags & WAIT_IS_RUNNING)
        return DUMP_RUNNING;
    if (item->key->flags & WAIT_IS_STOPPED)
        return DUMP_STOPPED;
    if (is_in_cycle)
        return DUMP_DEADLOCKED;
    if (item->stuck)
        return DUMP_STUCK;
    return item->idle ? DUMP_IDLE : DUMP_BLOCKED;
}

/* Idle threads go together whatever each waits on. One that others wait for stands alone. */
static int compare_kinds(const struct dump_thread *one, const struct dump_thread *other)
{
    const struct wait_item *left = one->item, *right = other->item;
    int order = COMPARE(one->state, other->state) ?: COMPARE(one->path, other->path);
    order = order ?: COMPARE(left->kind, right->kind) ?: COMPARE(left->lock, right->lock);
    order = order ?: COMPARE(left->key->flags, right->key->flags);
    order = order ?: COMPARE(left->attributes->waker.thread, right->attributes->waker.thread);
    if (!order && (one->waiters.count || other->waiters.count))
        order = COMPARE(!one->waiters.count, !other->waiters.count)
                    ?: COMPARE(one->thread->tid, other->thread->tid);
    return order;
}

static int compare_threads(const void *left, const void *right)
{
    const struct dump_thread *one = left;
    const struct dump_thread *other = right;
    return compare_kinds(one, other)
               ?: COMPARE(one->thread->pid, other->thread->pid)
               ?: COMPARE(one->thread->tid, other->thread->tid);
}

static int compare_groups(const void *left, const void *right)
{
    const struct dump_group *one = left;
    const struct dump_group *other = right;
    const struct dump_thread *first = one->threads, *second = other->threads;
    int order = COMPARE(first->state, second->state);
    order = order ?: COMPARE(second->waiters.count, first->waiters.count);
    order = order ?: COMPARE(!first->item->lock, !second->item->lock);
    order = order ?: COMPARE(other->count, one->count);
    return order ?: COMPARE(first->thread->tid, second->thread->tid);
}

static void list_threads(struct dump *dump)
{
    const struct waits *states = dump->states;
    CLEANUP(intern_deinit) struct intern_table paths = {0};
    CLEANUP(map_deinit) struct map positions = {0};
    CLEANUP(map_deinit) struct map pids = {0};
    AUTO_FREE bool *is_in_cycle = heap_allocate(states->item_count + 1, sizeof(bool));
    array_each (cycle, &dump->cycles) {
        array_each (member, cycle)
            is_in_cycle[*member - states->items] = true;
    }
    array_each (passed, &states->passed) {
        const struct wait_item *item = *passed;
        struct dump_thread thread = {item, waits_thread(states, item->key->thread),
                                     dump_owner_of(dump, item),
                                     state_of(item, is_in_cycle[item - states->items]),
                                     .path = number_path(dump, item, &paths)};
        array_push(&dump->threads, thread);
        dump->counts[thread.state]++;
        map_put(&pids, thread.thread->pid, 0, true);
        map_put(&positions, thread.thread->pid, thread.thread->tid, dump->threads.count);
    }
    dump->process_count = pids.count;
    array_each (thread, &dump->threads) {
        uint64_t position =
            thread->owner ? map_get(&positions, thread->owner->pid, thread->owner->tid) : 0;
        if (position)
            array_push(&dump->threads.items[position - 1].waiters, thread->item);
    }
}

/* Those with a thread that passes the filter. */
static deadlocks passing_cycles(const struct waits *states)
{
    deadlocks cycles = deadlocks_of(states);
    size_t kept = 0;
    array_each (cycle, &cycles) {
        bool passes = false;
        array_each (member, cycle)
            passes |= (*member)->passes;
        if (passes)
            cycles.items[kept++] = *cycle;
        else
            array_deinit(cycle);
    }
    cycles.count = kept;
    return cycles;
}

void dump_init(struct dump *dump, const struct query *query)
{
    *dump = (struct dump){&query->states, .cycles = passing_cycles(&query->states)};
    const struct recording *recording = &query->table.recording;
    dump->wall_time =
        recording->header.wall_time + recording->progress.duration + recording->paused;
    list_threads(dump);
    array_sort(&dump->threads, compare_threads);
    array_each (thread, &dump->threads) {
        if (thread == dump->threads.items || compare_kinds(thread - 1, thread))
            array_push(&dump->groups, (struct dump_group){thread, .shortest = UINT64_MAX});
        struct dump_group *group = &dump->groups.items[dump->groups.count - 1];
        group->count++;
        group->shortest = MIN(group->shortest, thread->item->sum.weight);
        group->longest = MAX(group->longest, thread->item->sum.weight);
    }
    array_sort(&dump->groups, compare_groups);
}

void dump_deinit(struct dump *dump)
{
    deadlocks_deinit(&dump->cycles);
    array_each (thread, &dump->threads)
        array_deinit(&thread->waiters);
    array_deinit(&dump->threads);
    array_deinit(&dump->groups);
}

void dump_append_state(struct buffer *text, const struct dump *dump,
                       const struct dump_thread *thread)
{
    static const char *const phrases[WAIT_KIND_COUNT] = {
        [WAIT_LOCK] = "for a lock",
        [WAIT_CONDITION] = "on a condition",
        [WAIT_DISK] = "on the disk",
        [WAIT_NETWORK] = "on the network",
        [WAIT_PIPE] = "on a pipe",
        [WAIT_PAGE_FAULT] = "for a page of memory",
        [WAIT_POLL] = "for events",
        [WAIT_CHILD] = "for a child process",
        [WAIT_GC] = "for the garbage collector",
    };
    const struct wait_item *item = thread->item;
    buffer_append_text(text, dump_state_key(thread->state));
    if (thread->state == DUMP_RUNNING || thread->state == DUMP_STOPPED)
        return;
    if (item->lock)
        buffer_format(text, ", waiting for %s", waits_target(dump->states, item));
    else if (item->key->flags & WAIT_LISTENS)
        buffer_append_text(text, ", waiting for a connection");
    else if (item->key->flags & WAIT_FOR_CLIENT)
        buffer_append_text(text, ", waiting for its client");
    else if (item->kind == WAIT_SLEEP)
        buffer_append_text(text, ", sleeping");
    else if (phrases[item->kind])
        buffer_format(text, ", waiting %s", phrases[item->kind]);
}

void dump_append_counts(struct buffer *text, const struct dump *dump)
{
    buffer_format(text, "%s thread%s", number_count(dump->threads.count).text,
                  dump->threads.count == 1 ? "" : "s");
    if (dump->process_count > 1)
        buffer_format(text, " in %s processes", number_count(dump->process_count).text);
    const char *separator = ":";
    for (enum dump_state state = 0; state < DUMP_STATE_COUNT; state++) {
        if (!dump->counts[state])
            continue;
        buffer_format(text, "%s %s %s", separator, number_count(dump->counts[state]).text,
                      dump_state_key(state));
        separator = ",";
    }
}

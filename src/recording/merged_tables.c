#include "recording/merged_tables.h"

#include <string.h>

enum {
    NODE_COST = 64,
    ENTRY_COST = 128,
};

static uint32_t text_number(struct merged_tables *self, const char *text)
{
    uint32_t number = intern_string(&self->texts, text);
    if (number > self->copies.count) {
        array_push(&self->copies, arena_copy(&self->merged->storage, text, strlen(text)));
        self->cost += ENTRY_COST + 2 * strlen(text);
    }
    return number;
}

const char *merged_tables_text(struct merged_tables *tables, const char *text)
{
    uint32_t number = text_number(tables, text);
    return number ? tables->copies.items[number - 1] : text ? "" : NULL;
}

/* Adds the text to the key, and replaces it with the merged recording's copy. */
static void add_to_key(struct merged_tables *self, const char **text)
{
    uint32_t number = text_number(self, *text);
    buffer_append_u32(&self->key, number);
    if (*text)
        *text = number ? self->copies.items[number - 1] : "";
}

static void begin_key(struct merged_tables *self, const uint64_t *numbers, size_t count)
{
    self->key.size = 0;
    for (size_t index = 0; index < count; index++)
        buffer_append_uleb128(&self->key, numbers[index]);
}

/* Whether the key is new. Both kinds of table count from 1, so they agree on its number. */
static bool intern_key(struct merged_tables *self, struct intern_table *table, uint32_t *number)
{
    size_t known = table->entries.count;
    *number = intern_bytes(table, self->key.bytes, self->key.size);
    self->cost += *number > known ? ENTRY_COST + 3 * self->key.size : 0;
    return *number > known;
}

static uint32_t merge_module(struct merged_tables *self, uint32_t own)
{
    uint32_t *number = &self->module_numbers[own];
    if (*number)
        return *number;
    struct module module = self->part->modules.items[own];
    const uint64_t numbers[] = {module.kind, module.runtime, module.stamp.time, module.stamp.size,
                                module.debug_crc};
    begin_key(self, numbers, COUNT_OF(numbers));
    add_to_key(self, &module.path);
    add_to_key(self, &module.debug_path);
    buffer_append(&self->key, module.build_id.bytes, module.build_id.size);
    if (intern_key(self, &self->modules, number))
        array_push(&self->merged->modules, module);
    return *number;
}

static uint32_t merge_thread(struct merged_tables *self, uint32_t own)
{
    uint32_t *number = &self->thread_numbers[own];
    if (*number || !own)
        return *number;
    struct thread thread = self->part->threads.items[own];
    const uint64_t numbers[] = {thread.pid, thread.tid};
    begin_key(self, numbers, COUNT_OF(numbers));
    add_to_key(self, &thread.name);
    add_to_key(self, &thread.process_name);
    if (intern_key(self, &self->threads, number))
        array_push(&self->merged->threads, thread);
    return *number;
}

/* The name is part of the key, since an offset in generated code means nothing in another run. */
static uint32_t merge_frame(struct merged_tables *self, uint32_t own)
{
    uint32_t *number = &self->frame_numbers[own];
    if (*number)
        return *number;
    struct recorded_frame entry = self->part->frames.items[own];
    entry.frame.module = merge_module(self, entry.frame.module);
    const uint64_t numbers[] = {entry.frame.module, entry.frame.offset, entry.frame.guessed,
                                entry.name.start,   entry.name.cause,   entry.name.kind};
    begin_key(self, numbers, COUNT_OF(numbers));
    struct location locations[FRAME_MAX_LOCATIONS];
    for (uint32_t index = 0; index < entry.name.count; index++) {
        locations[index] = entry.name.locations[index];
        add_to_key(self, &locations[index].function);
        add_to_key(self, &locations[index].file);
        add_to_key(self, &locations[index].module);
        buffer_append_u32(&self->key, locations[index].line);
    }
    if (intern_key(self, &self->frames, number)) {
        entry.name.locations =
            arena_copy(&self->merged->storage, locations, entry.name.count * sizeof(*locations));
        array_push(&self->merged->frames, entry);
    }
    return *number;
}

static uint32_t merge_stack(struct merged_tables *self, uint32_t leaf)
{
    const struct stack_node *nodes = self->part->stacks.items;
    for (uint32_t own = leaf; own && !self->node_numbers[own]; own = nodes[own].parent)
        array_push(&self->path, own);
    while (self->path.count) {
        uint32_t own = self->path.items[--self->path.count];
        struct stack_node node = {self->node_numbers[nodes[own].parent],
                                  merge_frame(self, nodes[own].frame)};
        uint64_t number = map_get(&self->nodes, node.parent, node.frame);
        if (!number) {
            number = self->merged->stacks.count;
            map_put(&self->nodes, node.parent, node.frame, number);
            array_push(&self->merged->stacks, node);
            self->cost += NODE_COST;
        }
        self->node_numbers[own] = (uint32_t)number;
    }
    return self->node_numbers[leaf];
}

bool merged_tables_translate(struct merged_tables *tables, struct sample *sample)
{
    uint32_t highest_node = MAX(sample->stack, sample->variable);
    if (MAX(sample->thread, sample->waker.thread) >= tables->part->threads.count ||
        MAX(highest_node, sample->waker.stack) >= tables->part->stacks.count)
        return false;
    sample->thread = merge_thread(tables, sample->thread);
    sample->stack = merge_stack(tables, sample->stack);
    if (sample->kind == SAMPLE_CPU) {
        *sample = (struct sample){sample->time,  sample->weight,     sample->thread,
                                  sample->stack, .end = sample->end, .flags = sample->flags};
        return true;
    }
    sample->variable = merge_stack(tables, sample->variable);
    sample->waker.thread = merge_thread(tables, sample->waker.thread);
    sample->waker.stack = merge_stack(tables, sample->waker.stack);
    sample->wait.object = merged_tables_text(tables, sample->wait.object);
    sample->wait.device = merged_tables_text(tables, sample->wait.device);
    sample->event = merged_tables_text(tables, sample->event);
    return true;
}

static void free_numbers(struct merged_tables *self)
{
    free(self->module_numbers);
    free(self->thread_numbers);
    free(self->frame_numbers);
    free(self->node_numbers);
}

void merged_tables_enter(struct merged_tables *tables, const struct recording *part)
{
    free_numbers(tables);
    tables->part = part;
    tables->module_numbers = heap_allocate(part->modules.count, sizeof(uint32_t));
    tables->thread_numbers = heap_allocate(part->threads.count, sizeof(uint32_t));
    tables->frame_numbers = heap_allocate(part->frames.count, sizeof(uint32_t));
    tables->node_numbers = heap_allocate(part->stacks.count, sizeof(uint32_t));
}

void merged_tables_deinit(struct merged_tables *tables)
{
    free_numbers(tables);
    intern_deinit(&tables->texts);
    array_deinit(&tables->copies);
    intern_deinit(&tables->modules);
    intern_deinit(&tables->threads);
    intern_deinit(&tables->frames);
    map_deinit(&tables->nodes);
    buffer_deinit(&tables->key);
    array_deinit(&tables->path);
}

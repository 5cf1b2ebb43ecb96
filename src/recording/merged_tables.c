#include "recording/merged_tables.h"

#include <string.h>

#include "base/tree_index.h"
#include "recording/layout.h"

enum {
    ENTRY_COST = 128,
    /* Looking a frame up adds it. That stops here, where the budget is spent in any case. */
    MAX_COST_FOR_LOOKUPS = 640 << 20,
    /* A longer path that is cut once is not walked again, which bounds the time for a sample. */
    MAX_RETRIED_PATH = 4096,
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
    const uint64_t numbers[] = {module.kind,       module.runtime,   module.stamp.time,
                                module.stamp.size, module.debug_crc, module.host_of};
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

struct merged_texts {
    struct text_keeper keeper;
    struct merged_tables *tables;
};

static const char *keep_text(struct text_keeper *keeper, const char *text)
{
    return merged_tables_text(CONTAINER_OF(keeper, struct merged_texts, keeper)->tables, text);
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
    add_to_key(self, &entry.name.callee);
    for (uint32_t index = 0; index < entry.name.count; index++) {
        struct location location = entry.name.locations[index];
        add_to_key(self, &location.function);
        add_to_key(self, &location.file);
        add_to_key(self, &location.module);
        buffer_append_u32(&self->key, location.line);
    }
    if (intern_key(self, &self->frames, number)) {
        struct merged_texts texts = {{keep_text}, self};
        entry.name = frame_name_copy(entry.name, &self->merged->storage, &texts.keeper);
        self->cost += entry.name.shared ? (uint64_t)entry.name.shared->count * ENTRY_COST : 0;
        array_push(&self->merged->frames, entry);
        array_push(&self->budget.frames, (struct frame_use){.locations = MAX(entry.name.count, 1)});
    }
    return *number;
}

/* Moves `*node` down the path, as far as the merged tree has it or `adds` lets it grow. Only a path
 * that starts at the stack's root gives the part's nodes their numbers. */
static void descend(struct merged_tables *self, uint32_t *node, bool adds, bool is_rooted)
{
    for (; self->path.count; self->path.count--) {
        uint32_t own = self->path.items[self->path.count - 1];
        uint32_t frame = self->part->stacks.items[own].frame;
        if (!adds && !self->frame_numbers[frame] && self->cost > MAX_COST_FOR_LOOKUPS)
            return;
        struct stack_node child = {*node, merge_frame(self, frame)};
        const struct stack_node *next = &self->merged->stacks.items[*node + 1];
        size_t count = self->merged->stacks.count;
        bool is_next = *node + 1 < count && next->parent == *node && next->frame == child.frame;
        if (!adds && !is_next && !map_get(&self->branches, *node, child.frame))
            return;
        *node = tree_index_child(&self->branches, count, *node, child.frame, is_next);
        if (*node == count) {
            array_push(&self->merged->stacks, child);
            stack_budget_add_node(&self->budget, child.frame);
        }
        if (is_rooted)
            self->node_numbers[own] = *node;
    }
}

static struct stack_budget *current_budget(struct merged_tables *self)
{
    self->budget.table_cost = self->cost / 2 + self->budget.nodes * COST_NODE;
    return &self->budget;
}

/* False if the budget has no room for it. */
static bool merge_whole_stack(struct merged_tables *self, uint32_t leaf)
{
    const struct stack_node *nodes = self->part->stacks.items;
    uint32_t own = leaf;
    self->path.count = 0;
    for (; own && !self->node_numbers[own] && !self->is_refused[own]; own = nodes[own].parent)
        array_push(&self->path, own);
    if (!self->is_refused[own]) {
        uint32_t node = self->node_numbers[own];
        descend(self, &node, false, true);
        uint64_t calls = 0;
        array_each (step, &self->path)
            calls += MAX(self->part->frames.items[nodes[*step].frame].name.count, 1);
        struct stack_budget *budget = current_budget(self);
        if (self->path.count <= stack_budget_allowance(budget, calls).new_nodes ||
            stack_budget_admits_repeat(budget, map_mix((uint64_t)node << 32 | leaf), calls)) {
            descend(self, &node, true, true);
            return true;
        }
    }
    for (size_t step = 0; self->path.count > MAX_RETRIED_PATH && step < self->path.count; step++)
        self->is_refused[self->path.items[step]] = true;
    return false;
}

/* Sets `*end` if the budget cuts the stack. */
static uint32_t merge_stack(struct merged_tables *self, uint32_t leaf, enum stack_end *end)
{
    if (!leaf)
        return 0;
    struct stack_allowance allowance = stack_budget_allowance(current_budget(self), 0);
    if (!allowance.cuts_known && (self->node_numbers[leaf] || merge_whole_stack(self, leaf)))
        return self->node_numbers[leaf];
    uint32_t own = leaf, node = 0;
    self->path.count = 0;
    for (; own && self->path.count < allowance.kept_frames;
         own = self->part->stacks.items[own].parent)
        array_push(&self->path, own);
    descend(self, &node, allowance.adds_cut, false);
    if (own || self->path.count)
        *end = STACK_CUT_BUDGET;
    return self->path.count ? 0 : node;
}

bool merged_tables_translate(struct merged_tables *tables, struct sample *sample)
{
    uint32_t highest_node = MAX(sample->stack, sample->variable);
    if (MAX(sample->thread, sample->waker.thread) >= tables->part->threads.count ||
        MAX(highest_node, sample->waker.stack) >= tables->part->stacks.count)
        return false;
    sample->thread = merge_thread(tables, sample->thread);
    sample->stack = merge_stack(tables, sample->stack, &sample->end);
    if (sample->kind == SAMPLE_CPU) {
        *sample = (struct sample){sample->time,  sample->weight,     sample->thread,
                                  sample->stack, .end = sample->end, .flags = sample->flags};
        stack_budget_add_sample(&tables->budget, sample);
        return true;
    }
    sample->variable = merge_stack(tables, sample->variable, &(enum stack_end){0});
    sample->waker.thread = merge_thread(tables, sample->waker.thread);
    sample->waker.stack = merge_stack(tables, sample->waker.stack, &sample->waker.end);
    sample->wait.object = merged_tables_text(tables, sample->wait.object);
    sample->wait.device = merged_tables_text(tables, sample->wait.device);
    sample->event = merged_tables_text(tables, sample->event);
    sample->label = merged_tables_text(tables, sample->label);
    stack_budget_add_sample(&tables->budget, sample);
    return true;
}

static void free_numbers(struct merged_tables *self)
{
    free(self->module_numbers);
    free(self->thread_numbers);
    free(self->frame_numbers);
    free(self->node_numbers);
    free(self->is_refused);
}

void merged_tables_enter(struct merged_tables *tables, const struct recording *part)
{
    free_numbers(tables);
    tables->part = part;
    tables->module_numbers = heap_allocate(part->modules.count, sizeof(uint32_t));
    tables->thread_numbers = heap_allocate(part->threads.count, sizeof(uint32_t));
    tables->frame_numbers = heap_allocate(part->frames.count, sizeof(uint32_t));
    tables->node_numbers = heap_allocate(part->stacks.count, sizeof(uint32_t));
    tables->is_refused = heap_allocate(part->stacks.count, sizeof(bool));
}

void merged_tables_deinit(struct merged_tables *tables)
{
    free_numbers(tables);
    intern_deinit(&tables->texts);
    array_deinit(&tables->copies);
    intern_deinit(&tables->modules);
    intern_deinit(&tables->threads);
    intern_deinit(&tables->frames);
    map_deinit(&tables->branches);
    stack_budget_deinit(&tables->budget);
    buffer_deinit(&tables->key);
    array_deinit(&tables->path);
}

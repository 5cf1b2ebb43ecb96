#include "runtime/plan_runner.h"

#include "base/map.h"
#include "runtime/plan_steps.h"

enum {
    PAGE_BYTES = 4096,
    CACHED_PAGES = 32,
    MAX_REMEMBERED_WORDS = 1 << 16,
};

/* Each read of another process is a system call, and the frames of a stack share few pages. */
struct cached_page {
    uint64_t number; /* 0 if it holds none */
    uint8_t bytes[PAGE_BYTES];
};

struct runner_state {
    struct plan_run run;
    const struct plan_subject *subject;
    struct buffer items;
    struct map remembered; /* by thread and key */
    struct cached_page pages[CACHED_PAGES];
};

static struct runner_state *state_of(struct plan_run *run)
{
    return CONTAINER_OF(run, struct runner_state, run);
}

static const uint8_t *page_at(struct runner_state *state, uint64_t number)
{
    struct cached_page *page = &state->pages[map_mix(number) % CACHED_PAGES];
    struct target_memory *memory = state->subject->memory;
    if (page->number != number)
        page->number =
            memory->read(memory, number * PAGE_BYTES, page->bytes, PAGE_BYTES) == MEMORY_OK ? number
                                                                                            : 0;
    return page->number ? page->bytes : NULL;
}

PLAN_INLINE bool plan_read(struct plan_run *run, uint64_t address, void *into, uint32_t size)
{
    for (size_t done = 0; done < size;) {
        const uint8_t *page = page_at(state_of(run), (address + done) / PAGE_BYTES);
        if (!page)
            return false;
        size_t offset = (address + done) % PAGE_BYTES;
        size_t length = MIN(size - done, PAGE_BYTES - offset);
        memcpy((uint8_t *)into + done, page + offset, length);
        done += length;
    }
    return true;
}

PLAN_INLINE void plan_drop_pages(struct plan_run *run)
{
    for (size_t index = 0; index < CACHED_PAGES; index++)
        state_of(run)->pages[index].number = 0;
}

PLAN_INLINE void plan_send_items(struct plan_run *run)
{
    buffer_append(&state_of(run)->items, run->items, run->used);
}

PLAN_INLINE uint64_t plan_recall_word(struct plan_run *run, uint64_t key)
{
    return map_get(&state_of(run)->remembered, state_of(run)->subject->tid, key);
}

PLAN_INLINE void plan_remember_word(struct plan_run *run, uint64_t key, uint64_t word)
{
    struct runner_state *state = state_of(run);
    if (state->remembered.count >= MAX_REMEMBERED_WORDS)
        map_deinit(&state->remembered);
    if (word)
        map_put(&state->remembered, state->subject->tid, key, word);
    else
        map_remove(&state->remembered, state->subject->tid, key);
}

struct cursor plan_runner_run(struct plan_runner *runner, const struct copy_plan *plan,
                              const struct plan_subject *subject)
{
    runner->stack_top = 0;
    if (!plan)
        return (struct cursor){0};
    struct runner_state *state = runner->state = runner->state ?: heap_allocate(1, sizeof(*state));
    state->subject = subject;
    state->items.size = 0;

    struct plan_run *run = &state->run;
    plan_drop_pages(run);
    const struct registers *registers = subject->registers;
    for (size_t id = 0; id < REGISTER_COUNT; id++)
        run->registers[id] =
            registers && registers->known & REGISTER_BIT(id) ? registers->values[id] : 0;
    run->thread_pointer = subject->thread_pointer;
    run->stack_base = subject->stack_base;
    run->room = (int64_t)subject->max_size;
    plan_run_begin(run);
    for (size_t taken = 0; taken < PLAN_MAX_TURNS && plan_run_turn(run, plan); taken++)
        continue;
    plan_run_end(run, plan);
    runner->stack_top = run->stack_top;
    return cursor_over(state->items.bytes, state->items.size);
}

void plan_runner_deinit(struct plan_runner *runner)
{
    if (!runner->state)
        return;
    buffer_deinit(&runner->state->items);
    map_deinit(&runner->state->remembered);
    free(runner->state);
    runner->state = NULL;
}

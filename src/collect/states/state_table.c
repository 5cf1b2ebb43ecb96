#include "collect/states/state_table.h"

void state_table_add_thread(struct state_table *table, uint32_t pid, uint32_t tid)
{
    if (state_table_find(table, pid, tid))
        return;
    array_push(&table->states, (struct kept_state){pid, .tid = tid});
    map_put(&table->positions, pid, tid, table->states.count);
}

struct kept_state *state_table_find(const struct state_table *table, uint32_t pid, uint32_t tid)
{
    uint64_t position = map_get(&table->positions, pid, tid);
    return position ? &table->states.items[position - 1] : NULL;
}

static void free_strings(struct kept_state *state)
{
    free((void *)state->sample.wait.object);
    free((void *)state->sample.wait.device);
}

static void keep(struct kept_state *state, const struct event *event, const struct sample *sample)
{
    free_strings(state);
    bool is_tick = event->kind == EVENT_CPU_SAMPLE;
    state->time = event->time;
    state->since = is_tick ? event->time : event->wait.since;
    state->sample = *sample;
    state->sample.kind = SAMPLE_THREAD_STATE;
    struct wait *wait = &state->sample.wait;
    wait->flags |= is_tick ? WAIT_IS_RUNNING : 0;
    wait->object = wait->object ? heap_string(wait->object) : NULL;
    wait->device = wait->device ? heap_string(wait->device) : NULL;
}

bool state_table_take(struct state_table *table, const struct event *event,
                      const struct sample *sample)
{
    if (event->kind != EVENT_THREAD_STATE && !table->takes_all)
        return false;
    struct kept_state *state = state_table_find(table, event->pid, event->tid);
    if (!state || state->is_final)
        return true;
    bool shows_running = event->kind == EVENT_CPU_SAMPLE && state->was_runnable;
    if (event->kind == EVENT_THREAD_STATE)
        state->was_runnable = sample->wait.flags & WAIT_IS_RUNNING;
    /* A reading that shows less does not replace one that showed where the thread was. */
    if ((event->kind == EVENT_THREAD_STATE || shows_running) &&
        (sample->stack || !state->sample.stack))
        keep(state, event, sample);
    return true;
}

void state_table_deinit(struct state_table *table)
{
    array_each (state, &table->states)
        free_strings(state);
    array_deinit(&table->states);
    map_deinit(&table->positions);
}

#include "collect/states/states.h"

#include "base/wording.h"

/* After this no thread is read again, and after the second none is read at all. */
#define DUMP_RETRY_TIME (300 * MILLISECOND)
#define DUMP_READING_TIME (30 * SECOND)
#define RECORDING_RETRY_TIME (100 * MILLISECOND)
#define RECORDING_READING_TIME (2 * SECOND)
/* Of a wait with WAIT_RETRIES, once it has lasted. A retry may be preempted once. */
#define RETRY_PERIOD SECOND
#define MAX_RETRY_CPU_TIME (MILLISECOND / 2)

enum {
    MAX_TRIES = 3,              /* for a cut that time does not mend */
    MAX_MERGED_RECORDINGS = 64, /* whose states can be added up in 64 bits */
};

struct states {
    struct states_setup setup;
    struct plan_sink plans;
    struct state_reader *reader;
    struct state_table table;
    struct event_sink *sink;
    /* By pid and tid: the last reading of the CPU clocks up to which the thread ran. */
    struct map ran_until;
    struct map worked_until; /* likewise, more than it takes to try a lock again once a second */
    uint64_t began;
    uint64_t listed; /* when the reader began to watch the last thread */
    size_t unread_count;
};

static bool set_plan(struct plan_sink *sink, uint32_t pid, const struct copy_plan *plan)
{
    struct states *self = CONTAINER_OF(sink, struct states, plans);
    struct plan_sink *engine = &self->setup.source->plans;
    state_reader_set_plan(self->reader, pid, plan);
    array_each (state, &self->table.states) {
        if (state->pid == pid && plan) {
            state->is_stale = true;
            state->is_final = false;
        }
    }
    return !engine->set_plan || engine->set_plan(engine, pid, plan);
}

struct states *states_create(const struct states_setup *setup)
{
    struct states *self = heap_allocate(1, sizeof(*self));
    *self = (struct states){*setup,
                            {set_plan},
                            state_reader_create(setup->options, setup->source),
                            .table.takes_all = setup->is_dump};
    return self;
}

void states_destroy(struct states *states)
{
    if (!states)
        return;
    state_reader_destroy(states->reader);
    state_table_deinit(&states->table);
    map_deinit(&states->ran_until);
    map_deinit(&states->worked_until);
    free(states);
}

struct state_table *states_table(struct states *states)
{
    return &states->table;
}

/* In a recording, the engine's samples must not be taken to lack what it never copies. */
struct plan_sink *states_plan_sink(struct states *states)
{
    return states->setup.is_dump || states->setup.source->plans.set_plan ? &states->plans : NULL;
}

void states_note_usage(struct states *states, const struct cpu_usage *usage)
{
    struct map ran_until = {0}, worked_until = {0};
    uint64_t retries = 1 + usage->elapsed / RETRY_PERIOD;
    array_each (thread, &usage->threads) {
        uint64_t before = map_get(&states->ran_until, thread->pid, thread->tid);
        bool has_run = !before || thread->cpu_time || thread->timeslices;
        map_put(&ran_until, thread->pid, thread->tid, has_run ? usage->time : before);
        before = map_get(&states->worked_until, thread->pid, thread->tid);
        bool has_worked = !before || thread->timeslices > 2 * retries ||
                          thread->cpu_time > retries * MAX_RETRY_CPU_TIME;
        map_put(&worked_until, thread->pid, thread->tid, has_worked ? usage->time : before);
    }
    map_deinit(&states->ran_until);
    states->ran_until = ran_until;
    map_deinit(&states->worked_until);
    states->worked_until = worked_until;
}

struct error *states_begin(struct states *states, const id_list *pids, struct event_sink *sink)
{
    TRY(state_reader_start(states->reader));
    states->sink = sink;
    array_each (pid, pids) {
        AUTO_ARRAY id_list tids = {0};
        state_reader_add_process(states->reader, *pid, &tids);
        array_each (tid, &tids)
            state_table_add_thread(&states->table, *pid, *tid);
    }
    states->listed = os_monotonic_time();
    return NULL;
}

static bool is_running(const struct kept_state *state)
{
    return state->sample.wait.flags & WAIT_IS_RUNNING;
}

/* A recording has CPU samples to show where its running threads were. */
static bool can_improve(const struct states *self, const struct kept_state *state)
{
    const struct sample *sample = &state->sample;
    if (!state->tries || state->is_stale)
        return true;
    /* The owner is left out if the thread woke while its lock was read. */
    if (sample->thread && sample->end == STACK_WHOLE)
        return sample->wait.kind == WAIT_LOCK && !sample->wait.owner_pid &&
               state->tries < MAX_TRIES;
    bool takes_time = is_running(state) && !sample->stack
                          ? self->setup.is_dump
                          : sample->end == STACK_CUT_RUNTIME_FRAMES && !is_running(state);
    if (is_running(state) && self->setup.is_dump && self->setup.has_samples)
        takes_time |= sample->end == STACK_CUT_RUNTIME_FRAMES && self->setup.source->plans.set_plan;
    return takes_time || state->tries < MAX_TRIES;
}

static void read_thread(struct states *self, struct kept_state *state)
{
    state->tries++;
    state->is_stale = false;
    if (state_reader_read(self->reader, state->pid, state->tid,
                          state->sample.end == STACK_CUT_COPY_LIMIT, self->sink))
        return;
    state->sample.thread = 0;
    state->is_final = true;
}

bool states_read(struct states *states)
{
    bool is_dump = states->setup.is_dump;
    uint64_t now = os_monotonic_time();
    bool is_first = !states->began;
    if (!is_first && now - states->began > (is_dump ? DUMP_RETRY_TIME : RECORDING_RETRY_TIME))
        return false;
    uint64_t deadline = now + (is_dump ? DUMP_READING_TIME : RECORDING_READING_TIME);
    bool has_read = false;
    array_each (state, &states->table.states) {
        state->is_final = state->is_final || !can_improve(states, state);
        if (state->is_final)
            continue;
        if (!has_read)
            state_reader_begin_round(states->reader);
        if (os_monotonic_time() < deadline)
            read_thread(states, state);
        else
            states->unread_count += is_first;
        has_read = true;
    }
    sampler_flush(states->setup.sampler);
    states->began = states->began ?: os_monotonic_time();
    return has_read;
}

/* A thread that has not run since it was listed is as the CPU clocks last showed it. */
static uint64_t last_run_of(const struct states *self, const struct kept_state *state)
{
    uint64_t ran_until = map_get(&self->ran_until, state->pid, state->tid);
    return ran_until && !is_running(state) && state->since <= self->listed
               ? MIN(state->since, ran_until)
               : state->since;
}

static uint64_t last_work_of(const struct states *self, const struct kept_state *state)
{
    uint64_t worked_until = map_get(&self->worked_until, state->pid, state->tid);
    return worked_until && state->sample.wait.flags & WAIT_RETRIES
               ? MIN(last_run_of(self, state), worked_until)
               : last_run_of(self, state);
}

/* Short runs are taken for retries only for as long as the lock's owner has not moved either. */
static uint64_t start_of(const struct states *self, const struct kept_state *state)
{
    const struct wait *wait = &state->sample.wait;
    const struct kept_state *owner =
        state_table_find(&self->table, wait->owner_pid, wait->owner_tid);
    uint64_t last_run = last_run_of(self, state);
    return owner && owner->sample.thread
               ? MIN(last_run, MAX(last_work_of(self, state), last_work_of(self, owner)))
               : last_run;
}

static void warn_of_gaps(const struct states *self)
{
    struct log *log = &self->setup.output->log;
    if (self->unread_count)
        log_warning(log, "there are so many threads that the states of %zu were not read",
                    self->unread_count);
    size_t stackless = 0, unreadable = 0, partial = 0;
    array_each (state, &self->table.states) {
        bool is_missing = state->sample.thread && state->sample.end == STACK_CUT_NO_STACK;
        stackless += is_missing && is_running(state);
        unreadable += is_missing && !is_running(state);
        partial += is_running(state) && state->sample.end == STACK_CUT_RUNTIME_FRAMES;
    }
    if (!self->setup.is_dump)
        return;
    if (stackless)
        log_warning(log, "running threads without a stack: %zu; %s", stackless,
                    self->setup.has_samples || state_reader_suspends
                        ? "they did not get a CPU while stackout waited"
                        : wording_sample_running_threads);
    if (partial && !state_reader_suspends && !self->setup.source->plans.set_plan)
        log_warning(log, "running threads without their interpreter's frames: %zu; %s", partial,
                    wording_copy_interpreted_frames);
    if (unreadable && !target_is_system(self->setup.options->target))
        log_warning(log, "blocked threads whose stack could not be read: %zu", unreadable);
}

size_t states_write(struct states *states)
{
    warn_of_gaps(states);
    struct recording_output *output = states->setup.output;
    uint64_t longest = UINT64_MAX / MAX_MERGED_RECORDINGS / (states->table.states.count + 1);
    size_t count = 0;
    array_each (state, &states->table.states) {
        state->is_final = true;
        if (!state->sample.thread || !recording_output_takes_samples(output))
            continue;
        struct sample sample = state->sample;
        uint64_t since = MIN(start_of(states, state), state->time);
        sample.time = recording_output_time(output, since);
        sample.weight = sample.wait.length = MIN(MAX(state->time - since, 1), longest);
        sample.wait.flags |= since < output->origin ? WAIT_BEGAN_EARLIER : 0;
        recording_writer_add_sample(recording_output_lock(output), &sample);
        recording_output_unlock(output);
        count++;
    }
    return count;
}

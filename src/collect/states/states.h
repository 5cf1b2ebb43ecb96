/* Takes the state of every thread of a collection's members: at the end of a recording, or as all
 * that a dump collects.
 *
 * It reads the threads in rounds. The first walks of a process's stacks find its runtimes, and they
 * then ask for more to be copied, so a thread is read again until its stack is whole. */
#pragma once

#include "capture/states/state_reader.h"
#include "collect/sampler.h"

/* All of this is borrowed. */
struct states_setup {
    const struct source_options *options;
    struct event_source *source;
    struct sampler *sampler;
    struct recording_output *output;
    bool is_dump;
    bool has_samples; /* that engine takes them */
};

struct states;

struct states *states_create(const struct states_setup *setup);

/* Accepts NULL. */
void states_destroy(struct states *states);

/* For the sampler. */
struct state_table *states_table(struct states *states);

/* For the tracker, in place of the engine's. It is NULL if no plan would be followed. */
struct plan_sink *states_plan_sink(struct states *states);

/* Takes each reading of the CPU clocks, which shows since when a thread has not run. */
void states_note_usage(struct states *states, const struct cpu_usage *usage);

/* Lists the threads of those processes. The events go to the sink, and must reach the sampler. */
MUST_CHECK struct error *states_begin(struct states *states, const id_list *pids,
                                      struct event_sink *sink);

/* Reads the threads that still need it. False if none does, or the time is up. Poll the sampler
 * between two calls, and in a dump the engine too. */
bool states_read(struct states *states);

/* Adds them to the recording, and says what is missing. Returns how many there are. */
size_t states_write(struct states *states);

/* Reads what single threads are doing at the moment, whatever the engine. Each OS implements it. On
 * Linux it stops no thread, so it has no stack for one that is on a CPU. On Windows it suspends
 * each in turn, as the suspend engine does. */
#pragma once

#include "capture/source.h"

struct state_reader;

/* It borrows both, and touches nothing yet. */
struct state_reader *state_reader_create(const struct source_options *options,
                                         struct event_source *source);

/* Accepts NULL. */
void state_reader_destroy(struct state_reader *reader);

/* As a plan_sink takes it. */
void state_reader_set_plan(struct state_reader *reader, uint32_t pid, const struct copy_plan *plan);

/* Comes before the calls below. */
MUST_CHECK struct error *state_reader_start(struct state_reader *reader);

/* Appends the threads of the process, and from now on notices whether they run. */
void state_reader_add_process(struct state_reader *reader, uint32_t pid, id_list *tids);

/* Comes before each series of the calls below. */
void state_reader_begin_round(struct state_reader *reader);

/* Delivers one EVENT_THREAD_STATE, whose stack may be missing. `is_deep` asks for as much of the
 * stack as the options allow. False if the thread is gone. */
bool state_reader_read(struct state_reader *reader, uint32_t pid, uint32_t tid, bool is_deep,
                       struct event_sink *sink);

/* An engine that takes no samples, for a collection of states alone. */
extern const struct engine state_reader_engine;

/* Whether it suspends threads. If not, only an engine's samples show where a running one is. */
extern const bool state_reader_suspends;

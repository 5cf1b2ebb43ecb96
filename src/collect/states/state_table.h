/* Holds each thread's state until it is written, so that a better reading can replace it. A zeroed
 * one is empty. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "model/event.h"

struct kept_state {
    uint32_t pid;
    uint32_t tid;
    struct sample sample; /* it owns the strings; its thread is 0 until it has been read */
    uint64_t time;        /* of the reading, and */
    uint64_t since;       /* the start of the state, both on the clock of events */
    unsigned tries;
    bool was_runnable; /* at the last reading */
    bool is_stale;     /* its process has had a new copy plan since */
    bool is_final;
};

struct state_table {
    ARRAY(struct kept_state) states;
    struct map positions; /* by pid and tid, from 1 */
    /* A CPU sample can be a running thread's state, and nothing but states is recorded. */
    bool takes_all;
};

void state_table_add_thread(struct state_table *table, uint32_t pid, uint32_t tid);

/* NULL for a thread that was not added. */
struct kept_state *state_table_find(const struct state_table *table, uint32_t pid, uint32_t tid);

/* Is offered each finished sample. False if that is to go into the recording. */
bool state_table_take(struct state_table *table, const struct event *event,
                      const struct sample *sample);

void state_table_deinit(struct state_table *table);

/* Each thread's wall time by state. */
#pragma once

#include "analysis/waits/waits.h"

/* Nanoseconds. */
struct states {
    uint64_t running;
    uint64_t ready; /* waiting for a CPU */
    uint64_t blocked;
    uint64_t idle; /* the part of `blocked` that is */
};

struct thread_states {
    const struct thread *thread; /* under its last name */
    struct cost sampled;
    struct states states;
};

typedef ARRAY(struct thread_states) thread_states_rows;

/* A row for each thread id, those with the most time that is not idle first. The profile weighs
 * CPU time. The caller frees the array. */
thread_states_rows thread_states_of(const struct waits *waits);

struct states thread_states_total(const thread_states_rows *rows);

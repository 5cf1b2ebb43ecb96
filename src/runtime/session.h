/* State that a runtime keeps for a whole collection and not for each process, such as the CLR's ETW
 * session. One thread uses it. It warns in the log of what fails. Only `destroy` is required. */
#pragma once

#include "process/ids.h"
#include "runtime/runtime_type.h"

struct runtime_session {
    /* Called once before the sampling, after the early attaches. It may wait briefly. */
    void (*start)(struct runtime_session *session, const id_list *members);
    /* Appends the members that have started the runtime since the last call, if attaching should
     * not wait for their first sample. */
    void (*find_new)(struct runtime_session *session, const id_list *members, id_list *found);
    /* Called after each batch of samples. It must not block. */
    void (*poll)(struct runtime_session *session);
    /* How long after a process's exit its events may still come. */
    uint64_t (*delay)(const struct runtime_session *session);
    /* Comes before the runtimes' `finish`, and perhaps twice. It may wait for the last events. */
    void (*stop)(struct runtime_session *session);
    /* Comes after the runtimes are destroyed. */
    void (*destroy)(struct runtime_session *session);

    /* As in struct runtime_host, for `poll` and `stop`. It is set just after the creation. */
    struct event_sink *events;
};

/* The sessions of all types. Each function below calls that of every session. */
struct runtime_sessions {
    struct runtime_session *by_type[MAX_RUNTIME_TYPES]; /* as in runtime_types[]; may be NULL */
    ARRAY(struct runtime_session *) distinct;           /* owned */
};

/* It borrows the target, the log and the sink. */
void runtime_sessions_init(struct runtime_sessions *sessions, const struct target *target,
                           bool system_walks_stacks, struct log *log, struct event_sink *events);
void runtime_sessions_deinit(struct runtime_sessions *sessions);

void runtime_sessions_start(struct runtime_sessions *sessions, const id_list *members);
void runtime_sessions_find_new(struct runtime_sessions *sessions, const id_list *members,
                               id_list *found);
void runtime_sessions_poll(struct runtime_sessions *sessions);
uint64_t runtime_sessions_delay(const struct runtime_sessions *sessions); /* the longest */
void runtime_sessions_stop(struct runtime_sessions *sessions);

#include "runtime/session.h"

void runtime_sessions_init(struct runtime_sessions *sessions, const struct target *target,
                           bool system_walks_stacks, struct log *log, struct event_sink *events)
{
    *sessions = (struct runtime_sessions){0};
    for (size_t index = 0; runtime_types[index]; index++) {
        const struct runtime_type *type = runtime_types[index];
        size_t first = 0;
        while (runtime_types[first]->create_session != type->create_session)
            first++;
        if (first == index && type->create_session) {
            sessions->by_type[index] = type->create_session(target, system_walks_stacks, log);
            if (sessions->by_type[index])
                array_push(&sessions->distinct, sessions->by_type[index]);
        }
        sessions->by_type[index] = sessions->by_type[first];
    }
    array_each (session, &sessions->distinct)
        (*session)->events = events;
}

void runtime_sessions_deinit(struct runtime_sessions *sessions)
{
    array_each (session, &sessions->distinct)
        (*session)->destroy(*session);
    array_deinit(&sessions->distinct);
}

void runtime_sessions_start(struct runtime_sessions *sessions, const id_list *members)
{
    array_each (session, &sessions->distinct) {
        if ((*session)->start)
            (*session)->start(*session, members);
    }
}

void runtime_sessions_find_new(struct runtime_sessions *sessions, const id_list *members,
                               id_list *found)
{
    array_each (session, &sessions->distinct) {
        if ((*session)->find_new)
            (*session)->find_new(*session, members, found);
    }
}

void runtime_sessions_poll(struct runtime_sessions *sessions)
{
    array_each (session, &sessions->distinct) {
        if ((*session)->poll)
            (*session)->poll(*session);
    }
}

uint64_t runtime_sessions_delay(const struct runtime_sessions *sessions)
{
    uint64_t longest = 0;
    array_each (session, &sessions->distinct)
        longest = MAX(longest, (*session)->delay ? (*session)->delay(*session) : 0);
    return longest;
}

void runtime_sessions_stop(struct runtime_sessions *sessions)
{
    array_each (session, &sessions->distinct) {
        if ((*session)->stop)
            (*session)->stop(*session);
    }
}

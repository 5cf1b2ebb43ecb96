/* Chooses the members: the processes that make up the target from moment to moment. That is live
 * work. It lists processes, has the engine follow them, and sees them exit. Each OS implements it.
 *
 * It stands in front of the sampler. It drops the samples of other processes, and reports members
 * as events, so that all that follows it can be replayed. */
#pragma once

#include "collect/members/member_table.h"

struct members;

struct members *members_create(const struct members_setup *setup);

/* Accepts NULL. */
void members_destroy(struct members *members);

/* Takes the engine's events. It lasts as long as the members. */
struct event_sink *members_sink(struct members *members);

/* Has the engine follow the target's present processes. */
MUST_CHECK struct error *members_attach(struct members *members);

/* Starts the engine. */
MUST_CHECK struct error *members_start(struct members *members);

/* Finds new members and forgets dead ones, and then appends the members. Poll between two calls.
 * None are left only when all their events have been delivered. `living` gets only those whose id
 * cannot yet be another process's. */
void members_rescan(struct members *members, id_list *pids, id_list *living);

/* Whether every member is suspended, as by SIGSTOP or a debugger, and whether any is alive. Neither
 * counts a process that has left the target's cgroup. */
bool members_are_stopped(const struct members *members);

bool members_are_running(const struct members *members);

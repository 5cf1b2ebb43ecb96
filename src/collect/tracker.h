/* Knows which processes belong to the target, and each one's code and threads at the moment of the
 * event at hand. Each OS implements it. */
#pragma once

#include "capture/source.h"
#include "collect/locator.h"
#include "symbol/search.h"

struct tracker;

/* It borrows all four. */
struct tracker *tracker_create(const struct target *target, struct event_source *source,
                               struct module_table *modules, const struct symbol_search *search);

/* Accepts NULL. The loaded modules die with it. */
void tracker_destroy(struct tracker *tracker);

/* Adds the target's present processes to the source. */
MUST_CHECK struct error *tracker_attach(struct tracker *tracker);

/* Starts the source. */
MUST_CHECK struct error *tracker_start(struct tracker *tracker);

/* It lasts as long as the tracker. */
struct locator *tracker_locator(struct tracker *tracker);

/* Finds new members and forgets dead ones, and then appends the members. Poll between two calls.
 * None are left only when all their events have been delivered. `living` gets only those whose id
 * cannot yet be a stranger's. */
void tracker_rescan(struct tracker *tracker, id_list *members, id_list *living);

/* Has each thread added anew, to the next recording. */
void tracker_forget_numbers(struct tracker *tracker);

/* Frees the modules and whatever else has been out of use for some sweeps, but none that the
 * module table's file of that number or a later one has. */
void tracker_sweep(struct tracker *tracker, uint64_t oldest_open_file);

/* No more samples will come. From now on its modules wait for a name that is still pending. */
void tracker_finish(struct tracker *tracker);

/* Whether every member is suspended, as by SIGSTOP or a debugger. */
bool tracker_is_stopped(const struct tracker *tracker);

bool tracker_has_running_members(const struct tracker *tracker);

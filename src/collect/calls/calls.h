/* The part of a collection that counts calls. It stands between the engine and the sampler: from
 * the events it learns where probes are needed, and it adds the counts to them as samples.
 * Each OS implements it. All but calls_check and calls_create accept NULL, and then do nothing. */
#pragma once

#include "collect/sampler.h"
#include "process/target.h"
#include "symbol/search.h"

typedef ARRAY(const char *) call_patterns;

struct call_options {
    call_patterns patterns; /* none for the hottest functions */
    unsigned budget;        /* percent */
};

/* It borrows all of this. */
struct calls_setup {
    const struct call_options *options;
    const struct target *target;
    const char *engine;
    uint64_t duration; /* or 0 */
    struct sampler *sampler;
    const struct symbol_search *search;
};

struct calls;

/* What can be refused before an engine is opened. */
MUST_CHECK struct error *calls_check(const struct target *target);

/* Puts probes into the members, which count nothing yet. Where the system cannot count, it logs
 * that and leaves NULL. The result needs calls_destroy even after an error. */
MUST_CHECK struct error *calls_create(const struct calls_setup *setup, const id_list *members,
                                      struct calls **calls);

/* Where the engine's events must go. */
struct event_sink *calls_sink(struct calls *calls, struct sampler *sampler);

/* How long a poll may wait, at most `timeout`. */
uint64_t calls_poll_timeout(const struct calls *calls, uint64_t timeout);

/* Once the recording has begun. */
void calls_start(struct calls *calls);

/* After each poll, all of whose events up to `began` have been delivered. */
void calls_poll(struct calls *calls, uint64_t began);
void calls_rescan(struct calls *calls, const id_list *members);

/* Removes the probes. The next calls_poll delivers the last counts. */
void calls_stop(struct calls *calls);

/* Once all is delivered: fails if nothing ever matched the patterns. */
MUST_CHECK struct error *calls_finish(struct calls *calls);

void calls_destroy(struct calls *calls);

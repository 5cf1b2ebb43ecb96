/* Finds the runtimes inside the sampled processes, and lets them answer for their own code and
 * threads. It stands in front of a locator that knows only binaries. */
#pragma once

#include "capture/source.h"
#include "collect/locator.h"
#include "process/ids.h"

struct runtimes;

/* It borrows the first three. */
struct runtimes *runtimes_create(struct locator *inner, struct recording_output *output,
                                 const struct target *target, const struct event_source *source);

/* Accepts NULL. Its loaded modules die with it. */
void runtimes_destroy(struct runtimes *runtimes);

struct locator *runtimes_locator(struct runtimes *runtimes);

/* Call it once, before the sampling starts. */
void runtimes_prepare(struct runtimes *runtimes, const id_list *members);

/* Call it after each poll. Returns whether the next should come soon. */
bool runtimes_poll(struct runtimes *runtimes);

/* Lets go of every process that is not listed, once its last samples have come. */
void runtimes_rescan(struct runtimes *runtimes, const id_list *members);

/* Whether any process runs generated code. */
bool runtimes_are_present(const struct runtimes *runtimes);

/* As tracker_forget_numbers. */
void runtimes_forget_numbers(struct runtimes *runtimes);

/* Frees the names of ended recordings, but for the newest `open_count`, which still need them. */
void runtimes_free_names(struct runtimes *runtimes, size_t open_count);

/* Lets go of all. After that no name is pending. */
void runtimes_finish(struct runtimes *runtimes);

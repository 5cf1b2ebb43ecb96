/* Chooses functions by the user's patterns, and explains a pattern that finds none. */
#pragma once

#include "collect/calls/calls.h"
#include "collect/calls/linux/probe_set.h"

/* Set the first two, which it borrows, and zero the rest. */
struct matching {
    const call_patterns *patterns;
    struct probe_set *probe_set;
    struct map matched_patterns; /* the patterns, by position, that have found a function */
    size_t matched_count;        /* the images that each of the two steps has seen */
    size_t noted_count;
    struct intern_table resolved; /* the wanted names for which the loader picks a version */
};

/* Adds to the probe set from the images that it has not seen yet. */
void matching_update(struct matching *matching);

/* Finds out what was inlined in those, for at most `timeout` nanoseconds. */
void matching_note_inlining(struct matching *matching, uint64_t timeout);

/* Why the pattern at that position has found nothing, or less than it names; otherwise NULL. */
struct error *matching_explain(struct matching *matching, size_t position);

/* The title of a runtime that is among the images, such as "Java", or else NULL. */
const char *matching_runtime(const struct call_images *images);

void matching_deinit(struct matching *matching);

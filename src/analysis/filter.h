/* Which samples and frames an analysis looks at. A zeroed filter keeps everything.
 *
 * A sample must pass every list that is not empty, by any one of its items. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"
#include "model/run.h"

enum filter_subject {
    FILTER_PROCESS,
    FILTER_THREAD,
    FILTER_MODULE,
    FILTER_FUNCTION,
    FILTER_SUBJECT_COUNT,
};

enum filter_frames {
    FILTER_FRAMES_ALL,
    FILTER_FRAMES_USER,          /* the time in system code goes to the user frame that called it */
    FILTER_FRAMES_USER_PLUS_ONE, /* it goes to the system function that user code called */
    FILTER_FRAMES_COUNT,
};

/* As the command line spells them. */
extern const char *const filter_subject_names[FILTER_SUBJECT_COUNT];
extern const char *const filter_frames_names[FILTER_FRAMES_COUNT];

/* Nanoseconds since the recording began. `to` lies outside the range. */
struct time_range {
    uint64_t from;
    uint64_t to;
};

/* Owns its arrays and borrows the patterns. */
struct filter {
    ARRAY(const char *) patterns[FILTER_SUBJECT_COUNT];
    ARRAY(struct time_range) times; /* in order, and apart */
    bool times_include_pauses; /* they are of the wall clock, and reading a table converts them */
    enum filter_frames frames;
    /* The time in an interpreter's own C code goes to the function that it runs, unless a pattern
     * names such code. */
    bool hides_interpreters;

    bool splits_kinds;  /* a method that ran interpreted and compiled makes two calls, not one */
    bool splits_frames; /* and so does each of a function's frames */
};

void filter_add_time(struct filter *filter, struct time_range range);

/* Moves the ranges to a clock that stood still during the pause. If all lay within pauses, one
 * empty range is left. */
void filter_remove_pause(struct filter *filter, struct run_pause pause);

bool filter_keeps_time(const struct filter *filter, uint64_t time);

/* How much of something that lasts lies in the time ranges. */
uint64_t filter_overlap(const struct filter *filter, uint64_t time, uint64_t length);

/* Cuts off what lies before the first range and after the last. Nothing may be left. */
struct time_range filter_trim(const struct filter *filter, uint64_t time, uint64_t length);

void filter_deinit(struct filter *filter);

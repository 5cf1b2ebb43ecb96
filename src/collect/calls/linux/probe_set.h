/* The functions whose calls are counted. A function's number is its place here. */
#pragma once

#include "arch/probe_plan.h"
#include "collect/calls/linux/images.h"
#include "model/call.h"

enum {
    PROBE_SET_LIMIT = 500,
};

/* What windows have shown of an evicted function. Times are the threads' own, in nanoseconds. */
struct window_totals {
    bool saturates;     /* its traps take most of the time, even when it is probed alone */
    unsigned hit_count; /* windows that saw a call */
    unsigned missed_count;
    double time;
    double unknown_time; /* of threads that no window saw running */
    double calls;        /* estimated */
    double bound_calls;  /* those whose rate is a lower bound */
};

struct counted_function {
    struct call_image *image;
    uint64_t address;
    const char *name;
    struct probe_plan plan; /* it has no sites if the function cannot be probed */
    unsigned flags;         /* of enum call_flag: all that has been true of it */
    unsigned recorded_flags;
    uint64_t since; /* when it was switched on, or 0 */
    uint64_t until; /* when the budget evicted it, or 0 */
    struct window_totals windows;
};

/* Start from `{.images = ..., .log = ...}`, which it borrows. */
struct probe_set {
    struct call_images *images;
    struct log *log;
    ARRAY(struct counted_function) functions;
    struct map known; /* by image and address */
    size_t excess;    /* the functions that came after the limit */
    struct arena names;
};

/* Does nothing for a function that it has. */
void probe_set_add(struct probe_set *probe_set, struct call_image *image, uint64_t address,
                   uint64_t size, const char *name, unsigned flags);

/* Flags the image's functions that were inlined too, as far as is found out by `deadline`. */
void probe_set_note_inlining(struct probe_set *probe_set, struct call_image *image,
                             uint64_t deadline);

void probe_set_deinit(struct probe_set *probe_set);

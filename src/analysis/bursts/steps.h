/* Reads one thread's activity as steps. Time spent waiting for a CPU or for a collector is in no
 * step, so it neither ends a stretch nor lengthens one. */
#pragma once

#include "analysis/bursts/activity.h"

enum step_kind {
    STEP_RUNS,
    STEP_WAITS, /* in the middle of its work */
    STEP_RESTS, /* it has no work; or, without recorded waits, it is in a gap between samples */
};

struct activity_step {
    enum step_kind kind;
    struct time_range range;
    uint64_t length; /* the time that it stands for */
    uint32_t thread;
    uint32_t stack;
    enum stack_end end;
    /* The times that the thread blocked in it, or for a sample may have blocked before it. */
    double blocks;
    const struct sample_row *span; /* of a recorded wait; otherwise NULL */
};

struct step_reader {
    const struct activity *activity;
    const struct thread_group *group;
    const struct logged_tick *first_tick, *tick, *end_tick;
    const struct sample_row *span, *end_span;
    struct time_range range;
    uint64_t last_time;
    bool has_rested; /* before the next tick or span */
};

/* Of the steps that overlap the range, which must not be empty. Without a group, only idle waits
 * are rests. */
struct step_reader steps_of(const struct activity *activity, const struct thread_group *group,
                            uint32_t task, struct time_range range);

/* False after the last. */
bool steps_next(struct step_reader *reader, struct activity_step *step);

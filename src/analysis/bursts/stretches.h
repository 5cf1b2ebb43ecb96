/* Finds unbroken stretches. A function's lasts for as long as it is on the stack of each of a
 * thread's steps. A thread's own, its busy stretch, lasts from one rest to the next. */
#pragma once

#include "analysis/bursts/steps.h"

struct stretch_times {
    uint64_t cpu;
    uint64_t blocked;
    uint64_t excused; /* the part of both that loaded code or collected garbage */
    double blocks;    /* the times that the thread blocked in it, or may have */
};

struct stretch {
    uint32_t function; /* FUNCTION_ROOT for a busy stretch */
    uint32_t task;
    uint32_t thread; /* the task under the name that it had at the end */
    struct time_range range;
    struct stretch_times times;
    uint32_t steps;
    uint32_t node;      /* in which the function came onto the stack, */
    uint32_t inlined;   /* and how many of that frame's functions lie inside it */
    bool is_one_wait;   /* for the most part */
    bool starts_thread; /* the thread had not yet blocked, and is in no request handler */
};

static inline uint64_t stretch_length(const struct stretch *stretch)
{
    return stretch->times.cpu + stretch->times.blocked;
}

/* Of two that overlap on one thread: negative if the first is the caller's. */
int stretch_compare_depth(const struct stretch *one, const struct stretch *other);

/* Whether they are of one thread, and overlap by half of the shorter. */
bool stretches_coincide(const struct stretch *one, const struct stretch *other);

/* Puts a stretch in its place in a list of the longest, if it has one. Returns the new count. */
size_t stretches_keep_longest(struct stretch *list, size_t count, size_t max_count,
                              const struct stretch *stretch);

enum {
    STRETCHES_SETTLING_BLOCKS = 10,
};

/* What a group of threads did in all. */
struct work_totals {
    struct stretch_times times;
    uint64_t skipped; /* the time of the steps that were left out, which `times` lacks */
    double rests;
    uint64_t requests;                                /* stretches in a request handler */
    uint64_t first_blocks[STRETCHES_SETTLING_BLOCKS]; /* the earliest times of a rest, a block or a
                                                         request */
};

/* It gets each stretch as that ends, and a busy one after those of its functions. */
struct stretch_sink {
    void (*on_stretch)(struct stretch_sink *sink, const struct stretch *stretch);
};

/* Its work is bounded: where stacks are deep and all different, it leaves out some steps. */
struct stretch_walker {
    const struct activity *activity;
    bool only_users;
    size_t frames_per_step; /* that it may visit on average */
    int64_t credit;
    struct open_stretch *open; /* by function */
};

void stretch_walker_init(struct stretch_walker *walker, const struct activity *activity,
                         bool only_users, size_t frames_per_step);
void stretch_walker_deinit(struct stretch_walker *walker);

struct work_totals stretches_walk(struct stretch_walker *walker, const struct thread_group *group,
                                  struct stretch_sink *sink);

/* One event, counted and sampled on the target's threads.
 *
 * An instance is the event opened for one thread, on each CPU. New threads and children inherit it
 * while that is affordable. The period of an inherited event cannot be changed, so we open new
 * instances and retire the old. Each instance is read at its end, and the count that its samples do
 * not cover is reported without a stack. So is what a software event's total counted between two
 * instances. A hardware event has no such total, which would take another of the processor's few
 * counters. */
#pragma once

#include "base/map.h"
#include "capture/counters/linux/counter_plan.h"
#include "capture/counters/linux/counter_total.h"
#include "capture/counters/linux/inheritance.h"
#include "capture/counters/linux/period_control.h"
#include "capture/perf/perf_rings.h"
#include "capture/source.h"

/* What all the counters of a collection share. */
struct counter_context {
    const struct source_options *options;
    struct counter_machine machine;
    struct perf_rings rings;
    struct map instances; /* by the ids of their events */
    struct inheritance inheritance;
    size_t total_count; /* the events of the counters' totals */
    size_t max_events;
    size_t stack_size;
    bool sees_kernel;
};

struct counter_thread {
    uint32_t pid;
    uint32_t tid;
};

typedef ARRAY(struct counter_thread) counter_threads;

struct counter_instance {
    struct counter *counter;
    struct counter_thread thread;
    uint64_t period;
    uint64_t retired_at; /* 0 while it counts */
    uint64_t skipped;    /* the periods of the samples that thinning has just left out */
    uint64_t reported;   /* the sum of the counts so far */
    size_t event_count;
    struct {
        int fd;
        uint64_t id;
    } events[];
};

struct counter {
    struct counter_context *context;
    struct counter_code code;
    bool is_available;
    bool has_warned;
    bool has_run;
    struct period_control control;
    ARRAY(struct counter_instance *) instances;
    struct map own;     /* by tid: its instance that counts */
    struct map covered; /* by tid: since when it has had an instance, its own or inherited */
    double scale;       /* the time that it was enabled over the time that it ran */
    struct counter_total total;
    uint64_t missed; /* between instances, and yet to be reported */
    uint64_t opened_at;
    uint64_t next_scaling;
};

/* Returns 0, or the errno with which the kernel refuses the event. It is usable either way, and
 * then reports only that it is unavailable. */
int counter_init(struct counter *counter, struct counter_context *context,
                 const struct counter_code *code);
void counter_deinit(struct counter *counter);

/* Opens instances for those of the threads that it does not cover. */
void counter_cover(struct counter *counter, const counter_threads *threads);

/* Retires every instance, and opens new ones for these threads at that period. */
void counter_reopen(struct counter *counter, const counter_threads *threads, uint64_t period);

/* How many events a thread that starts inherits. */
size_t counter_inherited_count(const struct counter *counter);

void counter_on_start(struct counter *counter, const struct event *start);
void counter_on_exit(struct counter *counter, uint32_t tid);

/* For a sample that waits in a crowded ring. True if it can be left out, because its period is
 * shorter than the present one. The instance's next sample then stands for it too. */
bool counter_thin(struct counter_instance *instance);

/* What a sample that the instance took at that time stands for. */
struct counter_event counter_weigh(struct counter_instance *instance, uint64_t time);

/* Reports the counts of a process's instances that their samples do not cover. */
void counter_flush_process(struct counter *counter, uint32_t pid, uint64_t time,
                           struct event_sink *sink);

/* Reports, as that thread's, what no instance has counted. It reads every instance. */
void counter_flush_missed(struct counter *counter, struct counter_thread thread, uint64_t time,
                          struct event_sink *sink);

/* Flushes and closes the instances that retired before `delivered`, up to which samples have
 * come. */
void counter_close_retired(struct counter *counter, uint64_t delivered, struct event_sink *sink);

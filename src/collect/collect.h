/* Runs one collection, from the attach to the finished recording. */
#pragma once

#include "capture/source.h"
#include "collect/calls/calls.h"
#include "collect/sampler.h"
#include "symbol/search.h"

/* Intervals that could not be written. */
struct collect_loss {
    uint64_t time; /* nanoseconds */
    uint64_t samples;
};

/* Has a collection write one file after another, and wait for a target that is gone. A file that
 * cannot be written is then only warned of. It is for the hotspots analysis. Its functions may
 * block: they are called from the thread that writes the files. */
struct collect_rotation {
    uint64_t interval;  /* nanoseconds */
    uint64_t max_bytes; /* a file that reaches them ends early */
    /* Gives the path of the next file, which the collection frees. */
    struct error *(*name_next)(struct collect_rotation *rotation, uint64_t wall_time, char **path);
    /* Follows each request for a name, in their order. The path is NULL if that failed. */
    void (*on_closed)(struct collect_rotation *rotation, const char *path);
    /* What no file states yet. The first file states it as given, and it is kept up to date. */
    struct collect_loss loss;
};

/* Whether to record what each thread is doing. It is for the hotspots analysis, without rotation.
 */
enum collect_states {
    COLLECT_NO_STATES,
    COLLECT_STATES_AT_END, /* unless the target is the whole system */
    COLLECT_STATES_ONLY,   /* at once, and then the collection ends: a dump */
};

struct collect_options {
    const struct engine *engine; /* NULL for the best that works */
    uint64_t period;             /* nanoseconds, or 0 for the next */
    uint64_t default_period;     /* one that the engine may lengthen, or 0 for its own */
    uint64_t duration;           /* nanoseconds with the pauses, or 0 for no limit */
    enum analysis analysis;
    const char *const *events; /* as a source's */
    size_t event_count;
    struct call_options calls;
    enum collect_states states;
    struct sampler_limits limits;
    double max_overhead; /* a fraction, or 0 for no limit */
    uint64_t max_size;   /* likewise, in bytes */
    bool starts_paused;
    bool ends_command;                 /* the caller will, so it is not said to be left running */
    struct collect_control *control;   /* or NULL */
    struct collect_rotation *rotation; /* or NULL; with it, the path is that of a folder */
    const char *path;
    FILE *stream; /* if not NULL, takes the recording in place of the path, and stays open */
    bool replace;
    struct symbol_search search; /* its log is set here */
};

struct collect_status {
    const char *engine;
    uint64_t period;
    size_t process_count;
    uint64_t elapsed;
    uint64_t paused; /* the part of that */
    bool is_paused;
    uint64_t sample_count;
    uint64_t cpu_time; /* that they stand for */
    uint64_t lost_samples;
    bool is_symbolizing; /* sampling is over, and names are still being looked up */
};

enum collect_order {
    COLLECT_GO_ON,
    COLLECT_PAUSE,
    COLLECT_RESUME,
    COLLECT_MARK, /* in the log */
    COLLECT_STOP,
};

/* Steers a collection while it runs. */
struct collect_control {
    /* Asked after each poll of the engine, and again once each order but a stop is carried out. */
    enum collect_order (*next_order)(struct collect_control *control,
                                     const struct collect_status *status);
};

/* None of its functions may block, or the collection would wait with them. */
struct collect_observer {
    struct log console; /* warnings, and notes on why the collection ended; from any thread */
    void (*on_start)(struct collect_observer *observer, const struct collect_status *status);
    void (*on_progress)(struct collect_observer *observer, const struct collect_status *status);
    /* Set at the end: */
    bool was_interrupted;
    bool has_only_states; /* the error is that of no samples, and the states tell why */
    struct event_order order;
};

/* Ends at the duration, at Ctrl-C or when the target is gone. A recording without samples is kept
 * for its log, and is an error. A collection that never started leaves no file. */
MUST_CHECK struct error *collect_run(struct target *target, const struct collect_options *options,
                                     struct collect_observer *observer);

/* The interface of an engine, which samples processes and reports what they do as events. It knows
 * nothing of symbols or unwinding. One thread uses it. */
#pragma once

#include "base/error.h"
#include "base/log.h"
#include "capture/thinning.h"
#include "model/copy_plan.h"
#include "model/event.h"
#include "model/event_order.h"
#include "model/run.h"
#include "os/os.h"
#include "process/cpu_usage.h"
#include "process/target.h"

/* An engine borrows all of this for its whole life. */
struct source_options {
    const struct target *target;
    uint64_t period;    /* nanoseconds of CPU time between samples */
    bool may_slow_down; /* the user did not choose the period */
    size_t max_stack;   /* the most bytes to copy from one stack */
    struct log *log;
    enum analysis analysis;
    bool reads_states;         /* the collection does, with capture/states/state_reader.h */
    const char *const *events; /* of the hardware analysis; with none it takes the usual ones */
    size_t event_count;
};

struct off_cpu_threads;

struct event_source {
    /* Follows the process, its threads and, if the target says so, the children that it forks from
     * now on. An error with the code ESRCH means that it has gone. */
    struct error *(*add_process)(struct event_source *source, uint32_t pid);
    void (*remove_process)(struct event_source *source, uint32_t pid);
    struct error *(*start)(struct event_source *source);

    /* Waits until a buffer fills or the time is up, then delivers what has happened.
     * The sink may add processes. */
    void (*poll)(struct event_source *source, uint64_t timeout, struct event_sink *sink);

    /* Called a few times a second with the processes that are followed, to adapt to them.
     * `stack_size` is how much of a stack to copy where the engine cannot see its top. */
    void (*adapt)(struct event_source *source, const id_list *pids, size_t stack_size);

    /* Ends the sampling. It is then polled for what is left, until a poll delivers no sample. */
    void (*stop)(struct event_source *source);
    void (*destroy)(struct event_source *source);

    /* Called just before a pause and just after it. The engine may stop sampling meanwhile. It
     * flushes pending time, so that no sample spans the pause. Its other events must go on, and
     * samples that still come are dropped. It may be NULL. */
    void (*pause)(struct event_source *source, bool is_paused, struct event_sink *sink);

    /* For --max-overhead. Both are NULL if the period is fixed. After a change, each sample has a
     * weight of its own. The second gives the nanoseconds that sampling has cost the target's
     * threads so far. */
    void (*set_period)(struct event_source *source, uint64_t period);
    uint64_t (*target_overhead)(struct event_source *source);
    /* Whether the new period takes effect only after more calls of `adapt`. NULL if it always does
     * at once. */
    bool (*is_changing_period)(struct event_source *source);

    /* Called about once a second while it samples, with what each thread has used. It may be NULL.
     */
    void (*adapt_to_usage)(struct event_source *source, const struct cpu_usage *usage);

    /* With `reads_states`, appends the registers of the threads that are off the CPU, even after
     * `stop`. It may be NULL. */
    void (*list_off_cpu)(struct event_source *source, struct off_cpu_threads *threads);

    struct plan_sink plans; /* its function is NULL if the engine cannot follow copy plans */

    /* The collection sets it before the start, on the clock of events; 0 if there is none. An
     * engine that `keeps_deadline` ends its sampling then by itself, however late it is stopped. */
    uint64_t deadline;
    bool keeps_deadline;

    uint64_t period;        /* if it could not take the one that was asked for; otherwise 0 */
    uint64_t slowed_period; /* the present one, if the engine lowers the rate by itself; or 0 */
    uint64_t lost_samples;  /* so far */
    uint64_t lost_history;  /* lost events other than samples; the collection resets it */
    struct thinning_count thinning; /* the collection resets it too */
    struct switch_gaps gaps;
    struct event_order order; /* if events can arrive out of order */
    /* Why it has stopped by itself, and the remedy; otherwise NULL. The collection takes it.
     * Its code is EINTR if a signal was the cause. */
    struct error *failure;
    /* Whether events other than samples come for every process, and before the start. */
    bool sees_all_history;
    bool system_walks_stacks; /* user stacks come as addresses, and not as bytes */
    bool lacks_thread_names;  /* its samples have none, and each EVENT_RENAME comes instead */
    bool sees_kernel_code;    /* whether every EVENT_KERNEL_CODE comes */
    /* How many periods of a thread's CPU time may be pending, to be attributed to later samples. */
    uint32_t max_pending_periods;
    uint64_t delivery_delay; /* how long after its time a sample may be delivered */
};

/* A second run of this program, which an engine starts with a flag of its own. */
struct helper_program {
    const char *flag;
    int argument_count; /* after the flag */
    bool takes_more;    /* arguments than that */
    /* The arguments end in NULL. It returns the exit code. */
    int (*main)(char **arguments);
};

struct engine {
    const char *name;
    /* The error is the cause and the remedy, without a headline. */
    struct error *(*open)(const struct source_options *options, struct event_source **source);
    unsigned default_rate; /* in Hz */
    /* Why the next engine would suit the target better, or NULL. The pointer may be NULL too. */
    const char *(*declines)(const struct target *target);
    /* How it can harm a service, or NULL. An engine that can is used only if the user names it. */
    const char *risk;
    struct helper_program helper; /* zero if it has none */
};

/* The engines of this system, best first. */
const struct engine *source_engines(size_t *count);

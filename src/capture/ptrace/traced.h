/* What the tracer knows of one process. No event tells of its threads, its mappings or an exec, so
 * it reads them from /proc, and reports what has changed. */
#pragma once

#include "base/intern.h"
#include "capture/ptrace/messages.h"
#include "process/linux/schedstat.h"

struct traced_thread {
    uint32_t tid;
    struct schedstat totals; /* as last read */
    double recently_ran;
    double recently_queued;
    double
        unweighed; /* the run time that the weights of its samples lack so far; may be negative */
    bool is_following; /* it has been open to sampling ever since `totals` */
};

struct traced {
    uint32_t pid;
    bool with_children;
    struct proc_status status;
    ARRAY(struct traced_thread) threads; /* by id */
    struct intern_table code;            /* the executable lines of its maps file */
    uint64_t next_maps;
    uint64_t loads_until;   /* it is new, or has just loaded a library */
    uint64_t unloads_until; /* it has just unloaded one */
    uint64_t absence; /* all the time that the tracer had spent off the CPU, at the last reading */
    struct buffer unchecked; /* the reports of its samples since the maps were last read */
    unsigned refusals;       /* in a row */
};

/* NULL if it has gone. */
struct traced *traced_create(uint32_t pid, bool with_children);
void traced_destroy(struct traced *process);

/* Notices an exec, and with `may_have_grown` new threads. False if the process has gone. */
bool traced_refresh(struct traced *process, bool may_have_grown, struct buffer *outbox);

/* Reads the maps, and reports new code and then the unchecked samples. It drops those if the code
 * has changed under them. While reading has had its share of the time, only urgent ones go on. */
void traced_check_samples(struct traced *process, bool is_urgent, struct buffer *outbox);

/* Divides the weight of a thread's sample, which is time for which it was runnable, into CPU time
 * and time in the queue. The weights follow the scheduler's count of the thread's run time. */
void traced_weigh(struct traced *process, struct report *sample);

/* No sample is to stand for the time that its threads have run since their last ones. */
void traced_skip_time(struct traced *process);

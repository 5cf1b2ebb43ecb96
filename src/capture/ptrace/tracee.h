/* What the tracer knows of one process. No event reports its threads, its mappings or an exec, so
 * it reads them from /proc, and reports what has changed. */
#pragma once

#include "base/intern.h"
#include "capture/ptrace/messages.h"
#include "process/linux/schedstat.h"

struct tracee_thread {
    uint32_t tid;
    struct schedstat totals; /* as last read */
    double recently_ran;
    double recently_queued;
    double unattributed; /* the run time that the weights of its samples lack so far; may be
                            negative */
    bool is_continuous;  /* sampling has not paused since `totals` */
    char name[PROC_NAME_LENGTH + 1]; /* as last read */
    bool was_renamed;
    uint64_t visit_count;
};

struct tracee {
    uint32_t pid;
    bool with_children;
    struct proc_status status;
    ARRAY(struct tracee_thread) threads; /* by id */
    struct intern_table code;            /* the executable lines of its maps file */
    uint64_t next_maps;
    uint64_t loads_until;    /* it is new, or has just loaded a library */
    uint64_t unloads_until;  /* it has just unloaded one */
    uint64_t off_cpu_time;   /* the tracer's total, at the last reading */
    struct buffer unchecked; /* the reports of its samples since the maps were last read */
    unsigned refusals;       /* in a row */
};

/* NULL if it has gone. */
struct tracee *tracee_create(uint32_t pid, bool with_children);
void tracee_destroy(struct tracee *process);

/* Notices an exec, and with `may_have_grown` new threads. False if the process has gone. */
bool tracee_refresh(struct tracee *process, bool may_have_grown, struct buffer *outbox);

/* Reads the maps, and reports new code and then the unchecked samples. It drops those if their code
 * may have been unmapped. Unless `is_urgent`, it does nothing while reading is over its time
 * budget. */
void tracee_check_samples(struct tracee *process, bool is_urgent, struct buffer *outbox);

/* Divides the weight of a thread's sample, which is time for which it was runnable, into CPU time
 * and time in the queue. The weights follow the scheduler's count of the thread's run time. It
 * takes `queued` as the part of the weight for which the stop was pending. */
void tracee_weigh(struct tracee *process, struct report *sample);

/* Discards the time that its threads have run since their last samples. */
void tracee_skip_time(struct tracee *process);

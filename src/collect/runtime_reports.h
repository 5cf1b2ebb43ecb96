/* Records what runtimes report about themselves without a stack: GC pauses and counts of
 * exceptions. These come from a poll and not from the engine, so they are in no order with the
 * samples, and one may belong to a file that has not begun. */
#pragma once

#include "collect/modules.h"
#include "track/tracker.h"

struct held_report {
    struct event event;
    struct thread_identity *thread; /* a reference, or NULL */
    char *label;                    /* owned; the event points to it */
};

typedef ARRAY(struct held_report) held_reports;

struct runtime_reports {
    struct module_table *modules; /* borrowed */
    uint64_t file_end;            /* reports from this time on wait for the next file */
    held_reports waiting;
    held_reports early; /* without threads: ETW announces a process seconds after the attach */
    held_reports marks; /* of the living processes' collectors, which every file repeats */
};

void runtime_reports_init(struct runtime_reports *reports, struct module_table *modules);
void runtime_reports_deinit(struct runtime_reports *reports);

/* Takes an EVENT_GC_PAUSE or an EVENT_EXCEPTIONS. */
void runtime_reports_add(struct runtime_reports *reports, struct tracker *tracker,
                         const struct event *event);

/* Takes an event that changes state, to learn of the processes that come and go. */
void runtime_reports_apply(struct runtime_reports *reports, struct tracker *tracker,
                           const struct event *event);

/* The present file ends at that time. This writes the waiting reports that come before it. */
void runtime_reports_set_file_end(struct runtime_reports *reports, uint64_t time);

/* Repeats the marks, in a file that begins at that time. */
void runtime_reports_begin_file(struct runtime_reports *reports, uint64_t time);

/* Opens the kernel's perf events, and decodes the records that the bpf and perf engines both use.
 * The layouts are in include/uapi/linux/perf_event.h. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "base/error.h"
#include "model/event.h"

/* A disabled event that counts nothing. Its records end in the thread's ids, the time and its own
 * ids. */
struct perf_event_attr perf_event_blank(void);

/* Makes the event a timer. */
void perf_event_add_timer(struct perf_event_attr *attributes, uint64_t period);

/* Makes the event report mappings of code, forks, exits, execs and renames. */
void perf_event_add_history(struct perf_event_attr *attributes);

/* Returns a descriptor, or a negative errno. */
int perf_event_open(struct perf_event_attr *attributes, int tid, int cpu);

/* The same, for an event that runs only while the leader does. With -1 it has none. */
int perf_event_open_in_group(struct perf_event_attr *attributes, int tid, int cpu, int leader);

/* Says why perf_event_open gave this errno, and what to do about it. */
struct error *perf_event_explain(int code);

enum {
    /* Not the kernel's: records may be missing from here up to the time in its body. */
    PERF_RECORD_GAP = 0x10000,
};

struct perf_record {
    struct perf_event_header header;
    struct cursor body;
    uint64_t time;
    int cpu;
    double fill; /* the part of its ring that is in use */
};

/* How many records a PERF_RECORD_LOST counts, or 0 for any other. */
uint64_t perf_event_lost_count(const struct perf_record *record);

/* False for a record that is no part of a process's history. */
bool perf_event_decode_history(const struct perf_record *record, struct event *event);

/* Turns the CLR's ETW events on garbage collections and exceptions into a runtime's reports. It
 * serves all processes of a trace or a session. A zeroed one is empty. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/map.h"
#include "model/event.h"

struct clr_reports {
    struct map processes; /* pid -> its suspension and its background collection */
    struct map threads;   /* (pid, tid) -> the suspension that the thread begins or ends */
    struct buffer text;
};

/* An event of the main provider. Times are on any one clock. */
struct clr_record {
    uint32_t pid;
    uint32_t tid;
    uint16_t id;
    uint64_t time;
    struct cursor payload;
};

enum clr_report_kind {
    CLR_REPORT_NONE,
    CLR_REPORT_COLLECTOR, /* the process's first event of a suspension */
    CLR_REPORT_PAUSE,     /* from `since` to the record's time */
    CLR_REPORT_EXCEPTION,
};

struct clr_report {
    enum clr_report_kind kind;
    uint64_t since;
    /* The collector's name, the pause's kind and cause, or the exception's type. It may be NULL,
     * and lasts until the next call. */
    const char *label;
};

/* Takes the records in the order of time. */
struct clr_report clr_reports_read(struct clr_reports *reports, struct clr_record record);

/* The report as an event, without its ids. `since` and `time` are on the clock of events. */
struct event clr_report_event(struct clr_report report, uint64_t time);

/* Forgets a process whose id another may get. */
void clr_reports_forget(struct clr_reports *reports, uint32_t pid);

void clr_reports_deinit(struct clr_reports *reports);

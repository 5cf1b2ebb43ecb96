/* The ETW functions that we call, as a table. The tests link a mock etw_calls in place of this. */
#pragma once

#include "os/windows/api.h"

#include <evntcons.h>
#include <evntrace.h>

struct etw_calls {
    __typeof__(&StartTraceW) start;
    __typeof__(&ControlTraceW) control;
    __typeof__(&QueryAllTracesW) query_all;
    __typeof__(&EnumerateTraceGuidsEx) enumerate;
    __typeof__(&OpenTraceW) open;
    __typeof__(&ProcessTrace) process;
    __typeof__(&CloseTrace) close;
    /* TraceSetInformation, or NULL before Windows 7. */
    ULONG(WINAPI *set_information)(TRACEHANDLE, TRACE_INFO_CLASS, void *, ULONG);
    /* TraceQueryInformation, or NULL before Windows 8. */
    ULONG(WINAPI *query_information)(TRACEHANDLE, TRACE_INFO_CLASS, void *, ULONG, ULONG *);
    /* EnableTraceEx2, or NULL before Windows 7. */
    ULONG(WINAPI *enable)
    (TRACEHANDLE, const GUID *, ULONG, UCHAR, ULONGLONG, ULONGLONG, ULONG,
     ENABLE_TRACE_PARAMETERS *);
    __typeof__(&RegGetValueW) read_setting;
    bool (*enable_privilege)(const wchar_t *name);
    bool (*is_elevated)(void);
    unsigned cpu_count;
    bool is_wine;
};

struct etw_calls etw_calls(void);

/* Windows 8 brought several kernel sessions, and a documented way to set their timer. */
static inline bool etw_calls_are_modern(const struct etw_calls *calls)
{
    return calls->query_information;
}

#include "process/etw/calls.h"

#include "os/windows/security.h"

struct etw_calls etw_calls(void)
{
    return (struct etw_calls){
        .start = StartTraceW,
        .control = ControlTraceW,
        .query_all = QueryAllTracesW,
        .enumerate = EnumerateTraceGuidsEx,
        .open = OpenTraceW,
        .process = ProcessTrace,
        .close = CloseTrace,
        .set_information = api_find(L"advapi32.dll", "TraceSetInformation"),
        .query_information = api_find(L"advapi32.dll", "TraceQueryInformation"),
        .enable = api_find(L"advapi32.dll", "EnableTraceEx2"),
        .read_setting = RegGetValueW,
        .enable_privilege = security_enable_privilege,
        .is_elevated = security_is_elevated,
        .cpu_count = api_cpu_count(),
        .is_wine = api_wine_version() != NULL,
    };
}

/* Prints the stolen milliseconds, or "unknown", after each reading of a made-up VMware counter.
 * Usage: read_steal VALUE...  A value of "invalid" is a reading that fails. With "real" as the
 * first, the system's own pdh.dll is asked. */
#include <stdio.h>
#include <string.h>
#include <wchar.h>

#include "collect/steal_throttle/steal_windows.h"
#include "os/os.h"

#include <pdhmsg.h>

static const char *value;

static PDH_STATUS WINAPI open_query(LPCWSTR source, DWORD_PTR data, PDH_HQUERY *query)
{
    (void)source;
    (void)data;
    *query = &value;
    return ERROR_SUCCESS;
}

static PDH_STATUS WINAPI add_counter(PDH_HQUERY query, LPCWSTR path, DWORD_PTR data,
                                     PDH_HCOUNTER *counter)
{
    (void)data;
    *counter = query;
    return wcscmp(path, L"\\VM Processor(_Total)\\CPU stolen time") == 0
               ? ERROR_SUCCESS
               : (PDH_STATUS)PDH_CSTATUS_NO_COUNTER;
}

static PDH_STATUS WINAPI use_query(PDH_HQUERY query)
{
    return query == &value ? ERROR_SUCCESS : (PDH_STATUS)PDH_INVALID_HANDLE;
}

static PDH_STATUS WINAPI get_raw_value(PDH_HCOUNTER counter, LPDWORD type, PPDH_RAW_COUNTER raw)
{
    if (type)
        *type = PERF_100NSEC_TIMER;
    raw->CStatus = strcmp(value, "invalid") == 0 ? PDH_CSTATUS_INVALID_DATA : PDH_CSTATUS_NEW_DATA;
    raw->FirstValue = strtoll(value, NULL, 10);
    return use_query(counter);
}

int main(int count, char **arguments)
{
    struct steal_calls made_up = {open_query, add_counter, use_query, get_raw_value, use_query};
    struct steal steal;
    steal_init(&steal,
               count > 1 && strcmp(arguments[1], "real") == 0 ? steal_find_calls() : made_up);
    for (int index = 1; index < count; index++) {
        value = arguments[index];
        struct steal_throttle taken = {0};
        steal_read(&steal, &taken);
        if (taken.knows_stolen)
            printf("%lu\n", (unsigned long)(taken.stolen / MILLISECOND));
        else
            puts("unknown");
    }
    steal_deinit(&steal);
    return 0;
}

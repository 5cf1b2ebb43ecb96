/* The count of stolen time that VMware Tools keep in a performance counter. */
#pragma once

#include "model/run.h"
#include "os/windows/api.h"

#include <pdh.h>

/* Those of pdh.dll. Any may be NULL. */
struct steal_calls {
    __typeof__(PdhOpenQueryW) *open_query;
    PDH_STATUS(WINAPI *add_english_counter)(PDH_HQUERY, LPCWSTR, DWORD_PTR, PDH_HCOUNTER *);
    __typeof__(PdhCollectQueryData) *collect;
    __typeof__(PdhGetRawCounterValue) *get_raw_value;
    __typeof__(PdhCloseQuery) *close_query;
};

/* A zeroed one has no counter. Times are nanoseconds. */
struct steal {
    struct steal_calls calls;
    PDH_HQUERY query;
    PDH_HCOUNTER counter;
    bool has_read;
    bool is_counted; /* the counter has been other than 0 */
    uint64_t last_stolen;
    uint64_t stolen;
    uint64_t first_busy;
};

/* Loads pdh.dll. */
struct steal_calls steal_find_calls(void);

void steal_init(struct steal *steal, struct steal_calls calls);
void steal_deinit(struct steal *steal);

/* Fills in the stolen and wanted time since the first call. */
void steal_read(struct steal *steal, struct steal_throttle *totals);

#include "collect/steal_throttle/steal_windows.h"

#include <pdhmsg.h>

#include "os/os.h"

enum {
    FILE_TIME_UNIT = 100, /* nanoseconds */
};

struct steal_calls steal_find_calls(void)
{
    return (struct steal_calls){
        .open_query = api_find(L"pdh.dll", "PdhOpenQueryW"),
        .add_english_counter = api_find(L"pdh.dll", "PdhAddEnglishCounterW"),
        .collect = api_find(L"pdh.dll", "PdhCollectQueryData"),
        .get_raw_value = api_find(L"pdh.dll", "PdhGetRawCounterValue"),
        .close_query = api_find(L"pdh.dll", "PdhCloseQuery"),
    };
}

void steal_init(struct steal *steal, struct steal_calls calls)
{
    *steal = (struct steal){.calls = calls};
    PDH_HQUERY query;
    if (!calls.open_query || !calls.add_english_counter || !calls.collect || !calls.get_raw_value ||
        !calls.close_query || calls.open_query(NULL, 0, &query) != ERROR_SUCCESS)
        return;
    if (calls.add_english_counter(query, L"\\VM Processor(_Total)\\CPU stolen time", 0,
                                  &steal->counter) == ERROR_SUCCESS)
        steal->query = query;
    else
        calls.close_query(query);
}

void steal_deinit(struct steal *steal)
{
    if (steal->query)
        steal->calls.close_query(steal->query);
}

/* VMware's raw value is a total in milliseconds, whatever type the counter declares. */
static bool read_counter(const struct steal *steal, uint64_t *stolen)
{
    PDH_RAW_COUNTER raw = {0};
    if (!steal->query || steal->calls.collect(steal->query) != ERROR_SUCCESS ||
        steal->calls.get_raw_value(steal->counter, NULL, &raw) != ERROR_SUCCESS ||
        (raw.CStatus != PDH_CSTATUS_VALID_DATA && raw.CStatus != PDH_CSTATUS_NEW_DATA) ||
        raw.FirstValue < 0)
        return false;
    *stolen = (uint64_t)raw.FirstValue * MILLISECOND;
    return true;
}

static uint64_t time_of(FILETIME time)
{
    return ((uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime) * FILE_TIME_UNIT;
}

static uint64_t busy_time(void)
{
    FILETIME idle, kernel, user;
    if (!GetSystemTimes(&idle, &kernel, &user))
        return 0;
    return time_of(kernel) - time_of(idle) + time_of(user);
}

void steal_read(struct steal *steal, struct steal_throttle *totals)
{
    uint64_t stolen;
    if (read_counter(steal, &stolen)) {
        /* It starts again when the VM moves to another host. */
        if (steal->has_read && stolen > steal->last_stolen)
            steal->stolen += stolen - steal->last_stolen;
        steal->has_read = true;
        steal->is_counted |= stolen != 0;
        steal->last_stolen = stolen;
    }
    uint64_t busy = busy_time();
    if (!steal->first_busy)
        steal->first_busy = busy;
    totals->knows_stolen = steal->is_counted;
    totals->stolen = steal->stolen;
    /* Windows charges steal time to whichever thread was running. */
    totals->wanted = MAX(busy - MIN(busy, steal->first_busy), steal->stolen);
}

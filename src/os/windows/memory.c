/* Windows kills nobody for memory. Once all of it is committed, every process's allocations fail.
 */
#include "os/memory.h"

#include "os/windows/api.h"

struct memory_gauge *memory_gauge_open(void)
{
    return NULL;
}

struct memory_reading memory_gauge_read(const struct memory_gauge *gauge)
{
    (void)gauge;
    MEMORYSTATUSEX status = {.dwLength = sizeof(status)};
    return (struct memory_reading){
        .headroom = GlobalMemoryStatusEx(&status) ? status.ullAvailPageFile : UINT64_MAX};
}

void memory_gauge_close(struct memory_gauge *gauge)
{
    (void)gauge;
}

void memory_raise_oom_score(void)
{
}

void memory_restore_oom_score(void)
{
}

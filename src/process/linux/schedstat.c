#include "process/linux/schedstat.h"

#include <stdlib.h>

#include "process/linux/proc.h"

bool schedstat_read(uint32_t tid, struct schedstat *totals)
{
    char text[80];
    if (!proc_read_start(tid, "schedstat", text, sizeof(text)))
        return false;
    char *next;
    totals->runtime = strtoull(text, &next, 10);
    totals->run_delay = strtoull(next, &next, 10);
    totals->timeslices = strtoull(next, NULL, 10);
    return totals->runtime;
}

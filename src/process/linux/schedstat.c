#include "process/linux/schedstat.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/linux/descriptor.h"
#include "process/linux/proc.h"

bool schedstat_read(uint32_t tid, struct schedstat *totals)
{
    char text[80] = "";
    AUTO_CLOSE int fd = open(proc_path(tid, "schedstat").text, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
        return false;
    char *next;
    totals->runtime = strtoull(text, &next, 10);
    totals->run_delay = strtoull(next, &next, 10);
    totals->timeslices = strtoull(next, NULL, 10);
    return totals->runtime;
}

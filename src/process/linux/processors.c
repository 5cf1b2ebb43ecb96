#include "process/processors.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/proc.h"

/* The columns of a "cpuN" line; see show_stat in fs/proc/stat.c. */
enum {
    COLUMN_IDLE = 3,
    COLUMN_IO_WAIT = 4,
};

enum {
    MAX_READ_THREADS = 64, /* of one process */
};

void processors_read(processor_list *processors)
{
    static const char lead[] = "\ncpu";
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    if (descriptor_read_file("/proc/stat", &contents))
        return;
    uint64_t tick = SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
    for (char *next = buffer_string(&contents); (next = strstr(next, lead));) {
        uint32_t number = (uint32_t)strtoul(next + strlen(lead), &next, 10);
        uint64_t columns[COLUMN_IO_WAIT + 1] = {0};
        for (size_t index = 0; index < COUNT_OF(columns) && *next == ' '; index++)
            columns[index] = strtoull(next, &next, 10) * tick;
        array_push(processors, (struct processor_times){number, columns[COLUMN_IDLE] +
                                                                    columns[COLUMN_IO_WAIT]});
    }
}

bool processors_allowed(uint32_t pid, uint32_t tid, struct processor_set *set)
{
    (void)pid;
    return sched_getaffinity((pid_t)tid, sizeof(*set), (cpu_set_t *)set) == 0;
}

/* By where its threads are now: those that are runnable, or else where all of them last ran. */
double processors_share(uint32_t pid, const struct processor_set *set)
{
    AUTO_ARRAY id_list tids = {0};
    proc_list_threads(pid, &tids);
    unsigned all[2] = {0}, within[2] = {0};
    size_t count = MIN(tids.count, MAX_READ_THREADS);
    for (size_t index = 0; index < count; index++) {
        struct proc_status status;
        if (!proc_read_thread_status(pid, tids.items[index * tids.count / count], &status))
            continue;
        all[status.state == 'R']++;
        within[status.state == 'R'] += processor_set_has(set, status.processor);
    }
    return all[true] ? (double)within[true] / all[true]
                     : (double)within[false] / MAX(all[false], 1U);
}

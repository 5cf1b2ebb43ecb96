#include "runtime/dotnet/finalizer.h"

#include <fcntl.h>
#include <string.h>

#include "os/linux/descriptor.h"
#include "process/linux/proc.h"

enum {
    MAX_THREADS = 1024, /* it starts before all but the collector's own */
    STATUS_BYTES = 8192,
};

struct finalizer {
    int status; /* its file in /proc, which no later thread with the same id can take over */
};

struct finalizer *finalizer_open(struct live_process *process)
{
    AUTO_ARRAY id_list threads = {0};
    proc_list_threads(process->pid, &threads);
    for (size_t index = 0; index < MIN(threads.count, MAX_THREADS); index++) {
        struct proc_status status;
        if (!proc_read_thread_status(process->pid, threads.items[index], &status) ||
            strcmp(status.name, FINALIZER_NAME) != 0)
            continue;
        AUTO_FREE char *name = heap_format("task/%u/status", threads.items[index]);
        int fd = open(proc_path(process->pid, name).text, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return NULL;
        struct finalizer *finalizer = heap_allocate(1, sizeof(*finalizer));
        finalizer->status = fd;
        return finalizer;
    }
    return NULL;
}

void finalizer_close(struct finalizer *finalizer)
{
    if (finalizer)
        descriptor_close_pointer(&finalizer->status);
    free(finalizer);
}

static const char *value_of(const char *status, const char *key)
{
    const char *line = strstr(status, key);
    return line ? line + strlen(key) : NULL;
}

/* A thread that is asleep twice, with no context switch between, has not run. */
uint64_t finalizer_activity(struct finalizer *finalizer)
{
    char status[STATUS_BYTES];
    ssize_t size = pread(finalizer->status, status, sizeof(status) - 1, 0);
    status[MAX(size, 0)] = '\0';
    const char *state = value_of(status, "\nState:\t");
    const char *voluntary = value_of(status, "\nvoluntary_ctxt_switches:");
    const char *forced = value_of(status, "\nnonvoluntary_ctxt_switches:");
    if (!state || *state == 'R' || !voluntary || !forced)
        return 0;
    return 1 + strtoull(voluntary, NULL, 10) + strtoull(forced, NULL, 10);
}

#include "process/live.h"

#include <errno.h>

#define HAS(process, operation) ((process)->operations && (process)->operations->operation)

void live_close(struct live_process *process)
{
    if (process)
        process->operations->close(process);
}

char *live_find_library(struct live_process *process, const char *pattern)
{
    return HAS(process, find_library) ? process->operations->find_library(process, pattern) : NULL;
}

struct error *live_find_exports(struct live_process *process, const char *pattern,
                                const char *const *names, size_t count, uint64_t *addresses)
{
    return HAS(process, find_exports)
               ? process->operations->find_exports(process, pattern, names, count, addresses)
               : error_system(ESRCH, "finding %s", pattern);
}

uint32_t live_inner_tid(struct live_process *process, uint32_t tid)
{
    return HAS(process, inner_tid) ? process->operations->inner_tid(process, tid) : tid;
}

uint32_t live_outer_tid(struct live_process *process, uint32_t inner_tid)
{
    return HAS(process, outer_tid) ? process->operations->outer_tid(process, inner_tid) : inner_tid;
}

uint64_t live_thread_progress(struct live_process *process, uint32_t tid)
{
    return HAS(process, thread_progress) ? process->operations->thread_progress(process, tid) : 0;
}

bool live_read_maps(struct live_process *process, struct buffer *text)
{
    return HAS(process, read_maps) && process->operations->read_maps(process, text);
}

struct error *live_open_file(struct live_process *process, const char *path, FILE **file,
                             struct live_file_status *status)
{
    *file = NULL;
    return HAS(process, open_file) ? process->operations->open_file(process, path, file, status)
                                   : NULL;
}

int live_open_thread(struct live_process *process, const char *name)
{
    return HAS(process, open_thread) ? process->operations->open_thread(process, name) : -1;
}

void live_close_thread(struct live_process *process, int thread)
{
    process->operations->close_thread(process, thread);
}

uint64_t live_thread_activity(struct live_process *process, int thread)
{
    return process->operations->thread_activity(process, thread);
}

const char *live_find_first_library(struct live_process *process, const char *const *patterns)
{
    for (const char *const *pattern = patterns; pattern && *pattern; pattern++) {
        AUTO_FREE char *path = live_find_library(process, *pattern);
        if (path)
            return *pattern;
    }
    return NULL;
}

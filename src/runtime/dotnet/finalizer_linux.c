#include "runtime/dotnet/finalizer.h"

struct finalizer {
    struct live_process *process;
    int thread;
};

struct finalizer *finalizer_open(struct live_process *process)
{
    int thread = live_open_thread(process, FINALIZER_NAME);
    if (thread < 0)
        return NULL;
    struct finalizer *finalizer = heap_allocate(1, sizeof(*finalizer));
    *finalizer = (struct finalizer){process, thread};
    return finalizer;
}

void finalizer_close(struct finalizer *finalizer)
{
    if (finalizer)
        live_close_thread(finalizer->process, finalizer->thread);
    free(finalizer);
}

uint64_t finalizer_activity(struct finalizer *finalizer)
{
    return live_thread_activity(finalizer->process, finalizer->thread);
}

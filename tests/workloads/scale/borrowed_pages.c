/* A thread spins below 256 KB of untouched stack. Another then touches the middle of that, as it
 * would by running the same fiber. The first thread next keeps a frame there, and takes no fault.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/prctl.h>

#include "../workload.h"

enum {
    HOLLOW_SIZE = 256 * 1024,
    TOUCHED_SIZE = 16 * 1024,
};

static char *_Atomic hollow;
static atomic_bool is_touched;

static FRAME void inner(size_t size)
{
    char block[size];
    ESCAPE(block);
    hollow = block;
    spin(MILLISECOND);
}

static FRAME void outer(size_t size)
{
    char block[size];
    ESCAPE(block);
    inner(HOLLOW_SIZE - size);
}

static FRAME void *serve(void *unused)
{
    for (;;)
        outer(is_touched ? HOLLOW_SIZE / 2 : 64);
    return unused;
}

int main(void)
{
    /* A huge page would fill the hole. */
    CHECK(prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, serve, NULL) == 0);
    workload_ready();
    workload_wait();
    memset(hollow + (HOLLOW_SIZE - TOUCHED_SIZE) / 2, 0, TOUCHED_SIZE);
    is_touched = true;
    for (;;)
        pause();
}

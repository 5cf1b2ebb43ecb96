/* Threads that take a new name for each job. The kernel cuts both names inside a character. */
#include <pthread.h>
#include <sys/prctl.h>

#include "../workload.h"

static FRAME void read_job(void)
{
    spin(3UL * MILLISECOND);
}

static FRAME void write_job(void)
{
    spin(3UL * MILLISECOND);
}

static FRAME void *serve(void *unused)
{
    for (;;) {
        prctl(PR_SET_NAME, "read: 🚀東京大阪");
        read_job();
        prctl(PR_SET_NAME, "write: 🚀東京大阪");
        write_job();
    }
    return unused;
}

int main(void)
{
    pthread_t thread;
    for (int count = 0; count < 4; count++)
        CHECK(pthread_create(&thread, NULL, serve, NULL) == 0);
    workload_ready();
    pthread_join(thread, NULL);
}

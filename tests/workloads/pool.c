/* pool THREADS FILE: threads that sleep, work briefly and take one mutex. The first four differ:
 * two compute, one writes to the file, and one only naps. All are blocked before its line. They
 * work for half a second and block again, and it says "done". */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

#include "workload.h"

static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t barrier;
static atomic_bool is_over;
static int journal;

static FRAME void borrow(void)
{
    pthread_mutex_lock(&pool_lock);
    usleep(200);
    pthread_mutex_unlock(&pool_lock);
}

static FRAME void save(void)
{
    static const char page[4096];
    CHECK(pwrite(journal, page, sizeof(page), 0) > 0 && fsync(journal) == 0);
}

static FRAME void *serve(void *argument)
{
    unsigned number = (uintptr_t)argument;
    unsigned seed = number;
    pthread_barrier_wait(&barrier);
    while (!is_over) {
        if (number < 2) {
            spin(MILLISECOND * (1 + 20 * number));
            usleep(10000);
        } else if (number == 2) {
            save();
        } else if (number == 3) {
            usleep(500);
        } else {
            usleep(rand_r(&seed) % 200000);
            spin(MILLISECOND / 10);
            borrow();
        }
    }
    pthread_barrier_wait(&barrier);
    for (;;)
        pause();
    return NULL;
}

int main(int count, char **arguments)
{
    CHECK(count == 3);
    unsigned threads = workload_number(arguments[1]);
    journal = open(arguments[2], O_WRONLY | O_CREAT, 0600);
    CHECK(journal >= 0 && pthread_barrier_init(&barrier, NULL, threads + 1) == 0);
    for (uintptr_t number = 0; number < threads; number++)
        CHECK(pthread_create(&(pthread_t){0}, NULL, serve, (void *)number) == 0);
    workload_ready();
    workload_wait();
    pthread_barrier_wait(&barrier);
    usleep(500000);
    is_over = true;
    pthread_barrier_wait(&barrier);
    workload_say("done");
    workload_wait();
}

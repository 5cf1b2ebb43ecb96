/* pool THREADS FILE: threads that sleep, work briefly and take one mutex. The first four differ:
 * two compute, one writes to the file, and one only naps. Half of them start and block before its
 * line, and the rest after it. They work for half a second and block again. For each of the later
 * ones it then prints "thread TID" and two times in nanoseconds, between which that was born. Last
 * comes "done". */
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>

#include "workload.h"

enum {
    MAX_THREADS = 1000,
};

static struct worker {
    long tid;
    long long before, after;
} workers[MAX_THREADS];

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
    workers[number].tid = syscall(SYS_gettid);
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

static long long now(void)
{
    struct timespec time;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static void start_every_other(uintptr_t first, unsigned threads)
{
    for (uintptr_t number = first; number < threads; number += 2) {
        workers[number].before = now();
        CHECK(pthread_create(&(pthread_t){0}, NULL, serve, (void *)number) == 0);
        workers[number].after = now();
    }
}

int main(int count, char **arguments)
{
    CHECK(count == 3);
    unsigned threads = workload_number(arguments[1]);
    journal = open(arguments[2], O_WRONLY | O_CREAT, 0600);
    CHECK(threads <= MAX_THREADS && journal >= 0 &&
          pthread_barrier_init(&barrier, NULL, threads + 1) == 0);
    start_every_other(0, threads);
    workload_ready();
    workload_wait();
    start_every_other(1, threads);
    pthread_barrier_wait(&barrier);
    usleep(500000);
    is_over = true;
    pthread_barrier_wait(&barrier);
    for (struct worker *worker = workers + 1; worker < workers + threads; worker += 2)
        printf("thread %ld %lld %lld\n", worker->tid, worker->before, worker->after);
    workload_say("done");
    workload_wait();
}

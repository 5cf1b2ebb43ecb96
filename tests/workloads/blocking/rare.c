/* After its line, serves 400 short requests, and says "done". One of them is slow:
 *   compute     it spends 150 ms of CPU time in rebuild_index
 *   sleep       it sleeps for 150 ms in refresh_token
 *   lock        it waits for a lock, whose holder sleeps 60 times for 5 ms in sync_journal
 *   condition   the same, but it waits on a condition
 *   steady      none is */
#include "../workload.h"

#include <pthread.h>
#include <semaphore.h>
#include <time.h>

enum {
    REQUESTS = 400,
    SLOW_REQUEST = 200,
};

static char **mode;
static pthread_mutex_t journal_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t flushed = PTHREAD_COND_INITIALIZER;
static bool is_flushing;
static sem_t is_due, has_begun;

static long cpu_microseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

static FRAME void rebuild_index(void)
{
    for (long end = cpu_microseconds() + 150000; cpu_microseconds() < end;)
        spin(MILLISECOND / 10);
}

static FRAME void refresh_token(void)
{
    usleep(150000);
}

static FRAME void sync_journal(void)
{
    for (int count = 0; count < 60; count++)
        usleep(5000);
}

static FRAME void checkpoint(void)
{
    bool keeps_lock = workload_mode(mode, "lock");
    pthread_mutex_lock(&journal_lock);
    is_flushing = true;
    if (!keeps_lock)
        pthread_mutex_unlock(&journal_lock);
    sem_post(&has_begun);
    sync_journal();
    if (!keeps_lock)
        pthread_mutex_lock(&journal_lock);
    is_flushing = false;
    pthread_cond_broadcast(&flushed);
    pthread_mutex_unlock(&journal_lock);
}

static FRAME void *flush(void *unused)
{
    for (;;) {
        sem_wait(&is_due);
        checkpoint();
    }
    return unused;
}

static FRAME void append_journal(void)
{
    pthread_mutex_lock(&journal_lock);
    while (is_flushing)
        pthread_cond_wait(&flushed, &journal_lock);
    pthread_mutex_unlock(&journal_lock);
}

static FRAME void handle_request(bool is_slow)
{
    spin(MILLISECOND);
    if (is_slow && workload_mode(mode, "compute"))
        rebuild_index();
    if (is_slow && workload_mode(mode, "sleep"))
        refresh_token();
    append_journal();
}

int main(int count, char **arguments)
{
    CHECK(count == 2);
    mode = arguments;
    pthread_t flusher;
    CHECK(sem_init(&is_due, 0, 0) == 0 && sem_init(&has_begun, 0, 0) == 0 &&
          pthread_create(&flusher, NULL, flush, NULL) == 0);
    workload_ready();
    workload_wait();
    for (int number = 0; number < REQUESTS; number++) {
        if (number == SLOW_REQUEST &&
            (workload_mode(mode, "lock") || workload_mode(mode, "condition"))) {
            sem_post(&is_due);
            sem_wait(&has_begun);
        }
        handle_request(number == SLOW_REQUEST);
        usleep(3000);
    }
    workload_say("done");
    workload_wait();
}

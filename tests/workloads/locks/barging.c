/* A lock whose waiter is woken by a thread that never queued for it. In each round the main thread
 * holds the lock over write_out, while two threads queue. A fourth is in receive meanwhile, without
 * the lock. It takes that as soon as it is free, and holds it over think. It ends after enough
 * rounds in which that thread came first. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "../workload.h"

enum {
    ROUNDS = 3,
    HOLD_MILLISECONDS = 40,
};

struct queuer {
    pthread_t thread;
    atomic_int tid;
};

static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static atomic_int turns; /* of this round */
static atomic_int barged;

static FRAME void write_out(void)
{
    usleep(HOLD_MILLISECONDS * 1000);
}

static FRAME void receive(void)
{
    poll(NULL, 0, HOLD_MILLISECONDS - 5);
}

static FRAME void think(void)
{
    usleep(HOLD_MILLISECONDS * 500);
}

static FRAME void *barge(void *unused)
{
    receive();
    while (pthread_mutex_trylock(&ledger) != 0)
        continue;
    barged += turns++ == 0;
    think();
    pthread_mutex_unlock(&ledger);
    return unused;
}

static FRAME void *queue(void *argument)
{
    ((struct queuer *)argument)->tid = (int)syscall(SYS_gettid);
    pthread_mutex_lock(&ledger);
    turns++;
    pthread_mutex_unlock(&ledger);
    return NULL;
}

static bool is_in_futex(int tid)
{
    char text[64];
    snprintf(text, sizeof(text), "/proc/self/task/%d/syscall", tid);
    int fd = open(text, O_RDONLY);
    bool is_in =
        fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 && strtol(text, NULL, 10) == SYS_futex;
    close(fd);
    return is_in;
}

static FRAME void start_queuer(struct queuer *queuer)
{
    CHECK(pthread_create(&queuer->thread, NULL, queue, queuer) == 0);
    while (!is_in_futex(queuer->tid))
        usleep(1000);
}

int main(void)
{
    workload_ready();
    workload_wait();
    while (barged < ROUNDS) {
        struct queuer first = {0}, second = {0};
        pthread_t barger;
        turns = 0;
        pthread_mutex_lock(&ledger);
        start_queuer(&first);
        start_queuer(&second);
        CHECK(pthread_create(&barger, NULL, barge, NULL) == 0);
        write_out();
        pthread_mutex_unlock(&ledger);
        CHECK(!pthread_join(first.thread, NULL) && !pthread_join(second.thread, NULL) &&
              !pthread_join(barger, NULL));
    }
    workload_say("done");
    workload_wait();
}

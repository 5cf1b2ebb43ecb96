/* Threads whose states are known. The argument chooses:
 *
 * deadlock   two threads in a cycle of two locks, one behind them, one that spins, and 300 in a
 * pool silent     the same without the one that spins idle       the pool alone churn      threads
 * that take two locks in turn, but never one while they hold the other runnable   16 threads that
 * spin vfork      the only thread is in state D deep       it is blocked at the end of a recursion
 */
#include <limits.h>
#include <pthread.h>
#include <sys/prctl.h>

#include "../workload.h"

enum {
    POOL_SIZE = 300,
    SPINNERS = 16,
    DEPTH = 5000,
    STACK_SIZE = 128 << 10,
};

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t both_locked;

static FRAME void *transfer(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&both_locked);
    pthread_mutex_lock(&ledger); /* TRANSFER */
    return NULL;
}

static FRAME void *audit(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_mutex_lock(&ledger);
    pthread_barrier_wait(&both_locked);
    pthread_mutex_lock(&accounts); /* AUDIT */
    return NULL;
}

static FRAME void *print_statement(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_mutex_lock(&ledger);
    return NULL;
}

static FRAME void *take_jobs(void *name)
{
    prctl(PR_SET_NAME, name);
    pthread_mutex_lock(&queue_lock);
    while (name)
        pthread_cond_wait(&has_work, &queue_lock);
    return NULL;
}

static FRAME void *compute(void *name)
{
    prctl(PR_SET_NAME, name);
    while (name)
        BURN(MILLISECOND);
    return NULL;
}

static FRAME void *take_turns(void *name)
{
    prctl(PR_SET_NAME, name);
    for (unsigned turn = 0; turn < UINT_MAX; turn++) {
        pthread_mutex_t *lock = turn % 2 ? &accounts : &ledger;
        pthread_mutex_lock(lock);
        usleep(50);
        pthread_mutex_unlock(lock);
    }
    return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static FRAME void descend(unsigned depth)
{
    char room[64];
    ESCAPE(room);
    if (depth)
        descend(depth - 1);
    else
        workload_wait();
    ESCAPE(room);
}

static FRAME void spawn(void)
{
    if (!vfork()) {              /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
        sleep(LIFETIME_SECONDS); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
}

static void start(void *(*function)(void *), const char *name, unsigned count)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (pthread_t thread; count--;)
        CHECK(pthread_create(&thread, &attributes, function, (void *)name) == 0);
}

int main(int count, char **arguments)
{
    (void)count;
    bool deadlocks = workload_mode(arguments, "deadlock") || workload_mode(arguments, "silent");
    if (deadlocks) {
        pthread_barrier_init(&both_locked, NULL, 3);
        start(transfer, "transfer", 1);
        start(audit, "audit\x1b[2J", 1);
        pthread_barrier_wait(&both_locked);
        start(print_statement, "statement", 1);
    }
    start(take_jobs, "pool", deadlocks || workload_mode(arguments, "idle") ? POOL_SIZE : 0);
    start(compute, "compute",
          workload_mode(arguments, "runnable") ? SPINNERS : workload_mode(arguments, "deadlock"));
    start(take_turns, "turns", workload_mode(arguments, "churn") ? SPINNERS : 0);
    workload_ready();
    if (workload_mode(arguments, "vfork"))
        spawn();
    if (workload_mode(arguments, "deep"))
        descend(DEPTH);
    pause();
    return 0;
}

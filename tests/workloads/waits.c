/* Waits in a known way, and measures that itself. After its line it works for about a second.
 * For each worker it then prints "thread TID", and these names, each with its number. Last comes
 * "done". Times are in nanoseconds.
 *
 *   lived      from before the thread was created until its last reading of the clock
 *   waited     the part of that which it spent off the CPU
 *   starting   the part before its first reading, somewhere in which it was born
 *   ending     the time after its last reading, somewhere in which it died
 *   longest    its longest round of work
 *   blocks     how often it gave up the CPU */
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "workload.h"

enum {
    MAX_THREADS = 4,
    FILE_SIZE = 4 << 20,
};

typedef void action(void);

struct worker {
    pthread_t thread;
    action *act;
    long tid, blocks;
    long long born, started, lived, ran, longest;
};

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static int there[2], back[2], data_file, client, server;
static int64_t end_time;

static int64_t now(clockid_t clock)
{
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static bool has_time(void)
{
    return now(CLOCK_MONOTONIC) < end_time;
}

static FRAME void nap(void)
{
    usleep(10000);
}

static FRAME void compute(void)
{
    spin(2 * MILLISECOND);
}

static FRAME void refill_cache(void)
{
    pthread_mutex_lock(&cache_lock);
    usleep(20000);
    pthread_mutex_unlock(&cache_lock);
    usleep(2000);
}

static FRAME void read_cache(void)
{
    pthread_mutex_lock(&cache_lock);
    pthread_mutex_unlock(&cache_lock);
    spin(MILLISECOND / 10);
}

static FRAME void rebuild_index(void)
{
    pthread_rwlock_wrlock(&index_lock);
    usleep(20000);
    pthread_rwlock_unlock(&index_lock);
    usleep(2000);
}

static FRAME void search_index(void)
{
    pthread_rwlock_rdlock(&index_lock);
    pthread_rwlock_unlock(&index_lock);
    spin(MILLISECOND / 10);
}

static FRAME void flush_journal(void)
{
    static const char page[4096];
    CHECK(pwrite(data_file, page, sizeof(page), 0) > 0 && fsync(data_file) == 0);
}

static char zeros[FILE_SIZE];

/* On a fast disk, the wait for one page is too short to be seen from /proc. */
static FRAME void checkpoint(void)
{
    CHECK(pwrite(data_file, zeros, sizeof(zeros), 0) == FILE_SIZE && fsync(data_file) == 0);
}

static FRAME void save_cache(void)
{
    pthread_mutex_lock(&cache_lock);
    for (int round = 0; round < 20; round++)
        flush_journal();
    pthread_mutex_unlock(&cache_lock);
    usleep(200);
}

static FRAME void touch_pages(void)
{
    CHECK(posix_fadvise(data_file, 0, 0, POSIX_FADV_DONTNEED) == 0);
    char *pages = mmap(NULL, FILE_SIZE, PROT_READ, MAP_SHARED, data_file, 0);
    CHECK(pages != MAP_FAILED && madvise(pages, FILE_SIZE, MADV_RANDOM) == 0);
    for (size_t at = 0; at < FILE_SIZE; at += 4096)
        (void)*(volatile char *)(pages + at);
    munmap(pages, FILE_SIZE);
}

/* A thread that ends closes its side, so that its partner is not left waiting. */
static bool receive(int from)
{
    return read(from, &(char){0}, 1) == 1;
}

static FRAME void ask_peer(void)
{
    if (write(client, "?", 1) == 1)
        receive(client);
}

static FRAME void poll_peer(void)
{
    if (write(client, "?", 1) == 1 && poll(&(struct pollfd){client, POLLIN, 0}, 1, -1) == 1)
        receive(client);
}

static FRAME void select_peer(void)
{
    fd_set readable;
    FD_ZERO(&readable);
    FD_SET(client, &readable);
    if (write(client, "?", 1) == 1 && select(client + 1, &readable, NULL, NULL, NULL) == 1)
        receive(client);
}

static FRAME void answer_slowly(void)
{
    receive(server);
    usleep(10000);
    CHECK(write(server, "!", 1) == 1 || !has_time());
}

static FRAME void ping(void)
{
    if (write(there[1], "?", 1) == 1)
        receive(back[0]);
}

static FRAME void pong(void)
{
    receive(there[0]);
    CHECK(write(back[1], "!", 1) == 1 || !has_time());
}

static FRAME void *await_work(void *unused)
{
    pthread_mutex_lock(&queue_lock);
    for (;;)
        pthread_cond_wait(&has_work, &queue_lock);
    return unused;
}

static FRAME void measured(struct worker *worker)
{
    int64_t start = worker->started = now(CLOCK_MONOTONIC);
    while (start < end_time) {
        worker->act();
        int64_t end = now(CLOCK_MONOTONIC);
        if (end - start > worker->longest)
            worker->longest = end - start;
        start = end;
    }
}

static FRAME void *work(void *argument)
{
    struct worker *worker = argument;
    measured(worker);
    shutdown(client, SHUT_RDWR);
    close(worker->act == ping ? there[1] : worker->act == pong ? back[1] : -1);
    worker->tid = syscall(SYS_gettid);
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    worker->blocks = usage.ru_nvcsw;
    worker->ran = now(CLOCK_THREAD_CPUTIME_ID);
    worker->lived = now(CLOCK_MONOTONIC) - worker->born;
    return NULL;
}

/* A thread can be joined before the kernel is done with it. */
static FRAME void workload_join(struct worker *worker)
{
    pthread_join(worker->thread, NULL);
    while (syscall(SYS_tgkill, getpid(), worker->tid, 0) == 0)
        sched_yield();
    long long ending = now(CLOCK_MONOTONIC) - worker->born - worker->lived;
    printf("thread %ld lived %lld waited %lld starting %lld ending %lld longest %lld blocks %ld\n",
           worker->tid, worker->lived, worker->lived - worker->ran, worker->started - worker->born,
           ending, worker->longest, worker->blocks);
}

static void connect_to_self(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
          getsockname(listener, (void *)&address, &size) == 0 &&
          connect(client, (void *)&address, size) == 0);
    server = accept(listener, NULL, NULL);
    printf("port %d\n", ntohs(address.sin_port));
}

static void make_file(const char *path)
{
    data_file = open(path, O_RDWR | O_CREAT, 0600);
    checkpoint();
}

static void keep_to_one_cpu(void)
{
    cpu_set_t cpus;
    CPU_ZERO(&cpus);
    CPU_SET(sched_getcpu(), &cpus);
    CHECK(sched_setaffinity(0, sizeof(cpus), &cpus) == 0);
}

static const struct mode {
    const char *name;
    action *actions[MAX_THREADS];
    bool shares_a_cpu;
} modes[] = {
    {"sleep", {nap}, false},
    {"lock", {read_cache, refill_cache}, false},
    {"convoy", {read_cache, read_cache, read_cache, refill_cache}, false},
    {"rwlock", {search_index, rebuild_index}, false},
    {"fsync", {flush_journal}, false}, /* these four take a file's path */
    {"checkpoint", {checkpoint}, false},
    {"chain", {read_cache, save_cache}, false},
    {"faults", {touch_pages}, false},
    {"socket", {ask_peer, answer_slowly}, false},
    {"poll", {poll_peer, answer_slowly}, false},
    {"select", {select_peer, answer_slowly}, false},
    {"pingpong", {ping, pong}, true},
    {"crowd", {compute, compute, compute, compute}, true},
    {"compute", {compute}, false},
};

int main(int count, char **arguments)
{
    const struct mode *mode = modes;
    while (!workload_mode(arguments, mode->name))
        CHECK(++mode < modes + sizeof(modes) / sizeof(*modes));
    CHECK(signal(SIGPIPE, SIG_IGN) != SIG_ERR && pipe(there) == 0 && pipe(back) == 0);
    connect_to_self();
    if (count > 2)
        make_file(arguments[2]);
    if (mode->shares_a_cpu)
        keep_to_one_cpu();
    pthread_t idler;
    struct worker workers[MAX_THREADS];
    CHECK(pthread_create(&idler, NULL, await_work, NULL) == 0);
    workload_ready();
    workload_wait();
    end_time = now(CLOCK_MONOTONIC) + 1000000000;
    size_t started = 0;
    for (; started < MAX_THREADS && mode->actions[started]; started++) {
        struct worker *worker = &workers[started];
        *worker = (struct worker){.act = mode->actions[started], .born = now(CLOCK_MONOTONIC)};
        CHECK(pthread_create(&worker->thread, NULL, work, worker) == 0);
    }
    for (struct worker *worker = workers; worker < workers + started; worker++)
        workload_join(worker);
    workload_say("done");
    workload_wait();
}

/* Threads and processes that wait for good for locks with known owners. Each argument names a
 * case. A waiter prints "waits CASE PID TID", and an owner "owns CASE PID TID".
 *
 * Every case lives in a thread or a process of its own, so several can run at once. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "../workload.h"

enum {
    FUTEX_WAIT_PRIVATE = 128,
    FUTEX_WAIT_BITSET_PRIVATE = 128 | 9,
};

struct scene {
    const char *name;
    pthread_mutex_t mutex;
    pthread_mutex_t other;
    pthread_rwlock_t rwlock;
    pthread_cond_t condition;
    sem_t taken;
    sem_t other_taken;
    char path[256];
};

static bool is(const struct scene *scene, const char *word)
{
    return strstr(scene->name, word);
}

static int own_tid(void)
{
    return (int)syscall(SYS_gettid);
}

static void announce(const char *role, const struct scene *scene)
{
    CHECK(dprintf(STDOUT_FILENO, "%s %s %d %d\n", role, scene->name, getpid(), own_tid()) > 0);
}

static FRAME void doze(void)
{
    for (;;)
        sleep(LIFETIME_SECONDS);
}

static void lock_file(const struct scene *scene, int fd, off_t start)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = 1};
    if (is(scene, "flock"))
        CHECK(flock(fd, LOCK_EX) == 0);
    else
        CHECK(fcntl(fd, is(scene, "ofd") ? F_OFD_SETLKW : F_SETLKW, &range) == 0);
}

static void open_and_lock(const struct scene *scene)
{
    int fd = open(scene->path, O_RDWR | O_CREAT, 0600);
    CHECK(fd >= 0);
    lock_file(scene, fd, is(scene, "second") ? 7 : 0);
}

static bool is_of_file(const struct scene *scene)
{
    return is(scene, "flock") || is(scene, "posix") || is(scene, "ofd");
}

static FRAME void take(struct scene *scene)
{
    if (is_of_file(scene))
        open_and_lock(scene);
    else if (is(scene, "readers"))
        CHECK(pthread_rwlock_rdlock(&scene->rwlock) == 0);
    else if (is(scene, "rwlock"))
        CHECK(pthread_rwlock_wrlock(&scene->rwlock) == 0);
    else
        CHECK(pthread_mutex_lock(&scene->mutex) == 0);
    if (is(scene, "recursive"))
        CHECK(pthread_mutex_lock(&scene->mutex) == 0);
}

static FRAME void *hold(void *argument)
{
    struct scene *scene = argument;
    take(scene);
    /* The open file keeps its lock after the process that locked it has gone. */
    if (is(scene, "inherited") && fork())
        _exit(0);
    workload_bound();
    announce("owns", scene);
    CHECK(sem_post(&scene->taken) == 0);
    if (is(scene, "exited"))
        return NULL;
    if (is(scene, "cycle")) {
        CHECK(sem_wait(&scene->other_taken) == 0);
        CHECK(pthread_mutex_lock(&scene->other) == 0);
    }
    if (is(scene, "spinning"))
        for (;;)
            spin(MILLISECOND);
    doze();
    return NULL;
}

/* Another library's lock, whose memory is a copy of a contended mutex's. */
static FRAME void imitate(struct scene *scene)
{
    scene->other = scene->mutex;
    *(int *)&scene->other = 2;
    if (is(scene, "bitset"))
        syscall(SYS_futex, &scene->other, FUTEX_WAIT_BITSET_PRIVATE, 2, NULL, NULL, -1);
    else
        syscall(SYS_futex, &scene->other, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static FRAME void *contend(void *argument)
{
    struct scene *scene = argument;
    struct timespec late = {.tv_sec = time(NULL) + LIFETIME_SECONDS};
    if (is(scene, "self")) {
        take(scene);
        announce("owns", scene);
    }
    if (is(scene, "cycle")) {
        CHECK(pthread_mutex_lock(&scene->other) == 0);
        CHECK(sem_post(&scene->other_taken) == 0);
    }
    announce("waits", scene);
    if (is(scene, "imitation"))
        imitate(scene);
    else if (is(scene, "condition"))
        CHECK(!pthread_mutex_lock(&scene->other) &&
              !pthread_cond_wait(&scene->condition, &scene->other));
    else if (is(scene, "timed"))
        pthread_mutex_timedlock(&scene->mutex, &late);
    else if (is(scene, "reading"))
        pthread_rwlock_rdlock(&scene->rwlock);
    else if (is(scene, "rwlock"))
        pthread_rwlock_wrlock(&scene->rwlock);
    else
        take(scene);
    fprintf(stderr, "%s did not block\n", scene->name);
    _exit(1);
}

static struct scene *create_scene(const char *name, const char *folder)
{
    int sharing = strstr(name, "forked") ? MAP_SHARED : MAP_PRIVATE;
    struct scene *scene =
        mmap(NULL, sizeof(*scene), PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS, -1, 0);
    CHECK(scene != MAP_FAILED);
    scene->name = name;
    /* A case with "second" in its name locks other bytes of the file of the one without. */
    snprintf(scene->path, sizeof(scene->path), "%s/%s", folder,
             name + (is(scene, "second") ? strlen("second_") : 0));
    int shared = sharing == MAP_SHARED;
    pthread_mutexattr_t mutex;
    pthread_rwlockattr_t rwlock;
    CHECK(!pthread_mutexattr_init(&mutex) && !pthread_mutexattr_setpshared(&mutex, shared) &&
          !pthread_rwlockattr_init(&rwlock) && !pthread_rwlockattr_setpshared(&rwlock, shared));
    CHECK(!pthread_mutexattr_settype(&mutex, is(scene, "recursive")  ? PTHREAD_MUTEX_RECURSIVE
                                             : is(scene, "checking") ? PTHREAD_MUTEX_ERRORCHECK
                                                                     : PTHREAD_MUTEX_NORMAL));
#ifdef __GLIBC__
    CHECK(!is(scene, "adaptive") || !pthread_mutexattr_settype(&mutex, PTHREAD_MUTEX_ADAPTIVE_NP));
#endif
    CHECK(!is(scene, "robust") || !pthread_mutexattr_setrobust(&mutex, PTHREAD_MUTEX_ROBUST));
    CHECK(!is(scene, "inheriting") || !pthread_mutexattr_setprotocol(&mutex, PTHREAD_PRIO_INHERIT));
    CHECK(!pthread_mutex_init(&scene->mutex, &mutex) &&
          !pthread_mutex_init(&scene->other, &mutex) &&
          !pthread_rwlock_init(&scene->rwlock, &rwlock) &&
          !pthread_cond_init(&scene->condition, NULL) && !sem_init(&scene->taken, shared, 0) &&
          !sem_init(&scene->other_taken, shared, 0));
    return scene;
}

static void start(struct scene *scene, void *(*role)(void *))
{
    bool is_awaited = role == hold && is(scene, "exited");
    if (is(scene, "forked")) {
        pid_t child = fork();
        if (!child) {
            workload_bound();
            role(scene);
            _exit(0);
        }
        CHECK(child > 0 && (!is_awaited || waitpid(child, NULL, 0) == child));
        return;
    }
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, role, scene) &&
          (!is_awaited || !pthread_join(thread, NULL)));
}

/* owned FOLDER CASE... */
int main(int count, char **arguments)
{
    for (int index = 2; index < count; index++) {
        struct scene *scene = create_scene(arguments[index], arguments[1]);
        if (!is(scene, "self")) {
            start(scene, hold);
            CHECK(sem_wait(&scene->taken) == 0);
        }
        start(scene, contend);
    }
    workload_ready();
    workload_wait();
}

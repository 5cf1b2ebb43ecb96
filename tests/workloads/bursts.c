/* Threads that wake at intervals and work for a moment, as event loops and heartbeats do.
 * Usage: bursts WAKER PERIOD BURST THREADS FIRST_PERCENT, with times in microseconds.
 *
 * A burst spends that share of its time in first_part, and the rest in second_part. With the waker
 * "clock" the thread never sleeps, and its two parts keep in step with the clock. */
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <time.h>

#include "workload.h"

#define SECOND 1000000000UL

enum {
    MAX_THREADS = 400,
    STACK_SIZE = 128 * 1024,
};

struct sleeper {
    uint64_t start;
    int ends[2]; /* of a socket pair; the first is also the timer or the epoll set */
    uint32_t turn;
};

static char **options;
static uint64_t period;
static unsigned long first_percent;
static unsigned long rounds;
static struct sleeper sleepers[MAX_THREADS];

static uint64_t now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (uint64_t)time.tv_sec * SECOND + (uint64_t)time.tv_nsec;
}

static struct timespec timespec_of(uint64_t time)
{
    return (struct timespec){(time_t)(time / SECOND), (long)(time % SECOND)};
}

static void sleep_until(uint64_t time)
{
    struct timespec until = timespec_of(time);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

/* Both parts run the same instructions, so that a round takes as long in each. */
static FRAME void work_until(unsigned long count, uint64_t end)
{
    BURN(count);
    while (end && now(CLOCK_MONOTONIC) < end)
        continue;
}

static FRAME void first_part(unsigned long count, uint64_t end)
{
    work_until(count, end);
}

static FRAME void second_part(unsigned long count, uint64_t end)
{
    work_until(count, end);
}

static FRAME void await_turn(struct sleeper *self)
{
    struct timespec timeout = timespec_of(period);
    int milliseconds = (int)(period / (SECOND / 1000));
    struct epoll_event event;
    uint64_t bytes[8];
    if (workload_mode(options, "poll") && milliseconds)
        poll(NULL, 0, milliseconds);
    else if (workload_mode(options, "poll"))
        ppoll(NULL, 0, &timeout, NULL);
    else if (workload_mode(options, "epoll_wait"))
        epoll_wait(self->ends[0], &event, 1, milliseconds ?: 1);
    else if (workload_mode(options, "nanosleep"))
        nanosleep(&timeout, NULL);
    else if (workload_mode(options, "futex"))
        syscall(SYS_futex, &self->turn, FUTEX_WAIT_PRIVATE, 0, NULL, NULL, 0);
    else
        CHECK(read(self->ends[0], bytes, sizeof bytes) > 0);
}

static FRAME void *take_turns(void *argument)
{
    struct sleeper *self = argument;
    while (workload_mode(options, "clock")) {
        uint64_t start = now(CLOCK_MONOTONIC) / period * period;
        first_part(0, start + period * first_percent / 100);
        second_part(0, start + period);
    }
    for (sleep_until(self->start);;) {
        first_part(rounds * first_percent / 100, 0);
        second_part(rounds - rounds * first_percent / 100, 0);
        await_turn(self);
    }
    return NULL;
}

static void prepare(struct sleeper *self)
{
    struct itimerspec times = {timespec_of(period), timespec_of(self->start)};
    if (workload_mode(options, "epoll_wait"))
        CHECK((self->ends[0] = epoll_create1(0)) >= 0);
    if (workload_mode(options, "socket"))
        CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, self->ends) == 0);
    if (workload_mode(options, "timerfd"))
        CHECK((self->ends[0] = timerfd_create(CLOCK_MONOTONIC, 0)) >= 0 &&
              timerfd_settime(self->ends[0], TFD_TIMER_ABSTIME, &times, NULL) == 0);
}

static FRAME void wake_in_turn(unsigned long count)
{
    for (unsigned long turn = count;; turn++) {
        struct sleeper *next = &sleepers[turn % count];
        sleep_until(next->start + turn / count * period);
        if (workload_mode(options, "socket"))
            send(next->ends[1], "", 1, MSG_DONTWAIT);
        else
            syscall(SYS_futex, &next->turn, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    }
}

int main(int argument_count, char **arguments)
{
    CHECK(argument_count == 6);
    options = arguments;
    period = workload_number(arguments[2]) * 1000;
    unsigned long count = workload_number(arguments[4]);
    first_percent = workload_number(arguments[5]);
    CHECK(period && count && count <= MAX_THREADS);
    uint64_t began = now(CLOCK_THREAD_CPUTIME_ID);
    spin(10UL * MILLISECOND);
    rounds = workload_number(arguments[3]) * 1000 * 10 * MILLISECOND /
             (now(CLOCK_THREAD_CPUTIME_ID) - began);

    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    uint64_t start = now(CLOCK_MONOTONIC);
    for (unsigned long index = 0; index < count; index++) {
        pthread_t thread;
        sleepers[index].start = start + period * index / count;
        prepare(&sleepers[index]);
        CHECK(pthread_create(&thread, &attributes, take_turns, &sleepers[index]) == 0);
    }
    /* By then each thread is in the wait that it was asked for. */
    sleep_until(start + period);
    workload_ready();
    if (workload_mode(options, "futex") || workload_mode(options, "socket"))
        wake_in_turn(count);
    for (;;)
        pause();
}

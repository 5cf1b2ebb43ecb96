/* At each line of input, starts one thread for each way to block, and then says "started N". Each
 * thread is named after the round, and stays in its call. */
#include "../workload.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

enum {
    SECONDS = 600,
    HIGH_DESCRIPTOR = 100,
};

struct connection {
    int listener;
    int client;
    int server;
};

static struct connection connect_by(int family)
{
    struct sockaddr_storage address = {.ss_family = (sa_family_t)family};
    socklen_t size = sizeof(struct sockaddr_in);
    if (family == AF_INET)
        ((struct sockaddr_in *)&address)->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    else
        size = (socklen_t)(sizeof(sa_family_t) + 1 +
                           sprintf(((struct sockaddr_un *)&address)->sun_path + 1, "every-call-%ld",
                                   syscall(SYS_gettid)));
    struct connection ends = {socket(family, SOCK_STREAM, 0), socket(family, SOCK_STREAM, 0), -1};
    CHECK(bind(ends.listener, (void *)&address, size) == 0 && listen(ends.listener, 1) == 0 &&
          getsockname(ends.listener, (void *)&address, &size) == 0 &&
          connect(ends.client, (void *)&address, size) == 0);
    ends.server = accept(ends.listener, NULL, NULL);
    return ends;
}

/* These keep their descriptors on the heap, which no copy of a stack holds. */
static inline __attribute__((always_inline)) void poll_on(int fd, int count)
{
    struct pollfd *polled = calloc(2, sizeof(*polled));
    polled[0] = polled[1] = (struct pollfd){fd, POLLIN, 0};
    for (;;)
        poll(polled, (nfds_t)count, SECONDS * 1000);
}

static inline __attribute__((always_inline)) void select_on(int fd, int other, int count)
{
    for (fd_set *set = calloc(1, sizeof(*set));;) {
        FD_SET(fd, set);
        FD_SET(other, set);
        select(count, set, NULL, NULL, &(struct timeval){SECONDS, 0});
    }
}

static inline __attribute__((always_inline)) void receive_on(int fd)
{
    for (char byte;;)
        recv(fd, &byte, 1, 0);
}

static inline __attribute__((always_inline)) void futex_on(int operation, int value)
{
    for (int word = value;;)
        syscall(SYS_futex, &word, operation, value, &(struct timespec){SECONDS, 0});
}

static FRAME void in_sleep(void)
{
    for (;;)
        sleep(SECONDS);
}

static FRAME void in_nanosleep(void)
{
    for (;;)
        syscall(SYS_nanosleep, &(struct timespec){SECONDS, 0}, NULL);
}

static FRAME void in_empty_poll(void)
{
    poll_on(-1, 0);
}

static FRAME void in_timed_futex(void)
{
    futex_on(FUTEX_WAIT, 0);
}

static FRAME void in_timed_lock(void)
{
    futex_on(FUTEX_WAIT_PRIVATE, 2);
}

static FRAME void in_poll_of_peer(void)
{
    poll_on(connect_by(AF_INET).client, 1);
}

static FRAME void in_poll_of_client(void)
{
    poll_on(connect_by(AF_INET).server, 1);
}

static FRAME void in_poll_of_listener(void)
{
    poll_on(connect_by(AF_INET).listener, 1);
}

static FRAME void in_poll_of_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    poll_on(ends[0], 1);
}

static FRAME void in_poll_of_two(void)
{
    poll_on(connect_by(AF_INET).client, 2);
}

static FRAME void in_select_of_peer(void)
{
    int fd = fcntl(connect_by(AF_INET).client, F_DUPFD, HIGH_DESCRIPTOR);
    select_on(fd, fd, FD_SETSIZE);
}

static FRAME void in_select_of_client(void)
{
    int fd = connect_by(AF_INET).server;
    select_on(fd, fd, fd + 1);
}

static FRAME void in_select_of_two(void)
{
    struct connection ends = connect_by(AF_INET);
    select_on(ends.client, fcntl(ends.server, F_DUPFD, HIGH_DESCRIPTOR), FD_SETSIZE);
}

static FRAME void in_receive_from_peer(void)
{
    receive_on(connect_by(AF_INET).client);
}

static FRAME void in_receive_from_client(void)
{
    receive_on(connect_by(AF_INET).server);
}

static FRAME void in_receive_from_local_peer(void)
{
    receive_on(connect_by(AF_UNIX).client);
}

static FRAME void in_receive_from_local_client(void)
{
    receive_on(connect_by(AF_UNIX).server);
}

static FRAME void in_send_to_client(void)
{
    static const char block[1 << 16];
    for (int fd = connect_by(AF_UNIX).server;;)
        send(fd, block, sizeof(block), 0);
}

static FRAME void in_accept(void)
{
    for (int fd = connect_by(AF_INET).listener;;)
        accept(fd, NULL, NULL);
}

static FRAME void in_epoll(void)
{
    struct epoll_event event;
    for (int fd = epoll_create1(0);;)
        epoll_wait(fd, &event, 1, -1);
}

static void (*const calls[])(void) = {
    in_sleep,
    in_nanosleep,
    in_empty_poll,
    in_timed_futex,
    in_timed_lock,
    in_poll_of_peer,
    in_poll_of_client,
    in_poll_of_listener,
    in_poll_of_pipe,
    in_poll_of_two,
    in_select_of_peer,
    in_select_of_client,
    in_select_of_two,
    in_receive_from_peer,
    in_receive_from_client,
    in_receive_from_local_peer,
    in_receive_from_local_client,
    in_send_to_client,
    in_accept,
    in_epoll,
};

static void *run(void *index)
{
    calls[(size_t)index]();
    return NULL;
}

int main(void)
{
    workload_ready();
    for (int round = 0; getchar() != EOF; round++) {
        char name[16];
        snprintf(name, sizeof(name), "round %d", round % 100);
        prctl(PR_SET_NAME, name);
        pthread_t thread;
        for (size_t index = 0; index < sizeof(calls) / sizeof(*calls); index++)
            CHECK(pthread_create(&thread, NULL, run, (void *)index) == 0);
        prctl(PR_SET_NAME, "main");
        printf("started %d\n", round);
        fflush(stdout);
    }
}

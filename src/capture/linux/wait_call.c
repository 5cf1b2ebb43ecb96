#include "capture/linux/wait_call.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/stat.h>

#include "base/compiler.h"

enum role {
    ROLE_NONE,
    ROLE_FILE,
    ROLE_FILE_LOCK,
    ROLE_SPLICE,
    ROLE_SOCKETCALL,
    ROLE_POLL,
    ROLE_SELECT,
    ROLE_FUTEX,
    ROLE_EVENTS,
    ROLE_SLEEP,
    ROLE_CHILD,
    ROLE_SEMAPHORE,
    ROLE_QUEUE,
    ROLE_PATH,
    ROLE_DISK,
};

enum {
    ABSENT = -1,
    MUTEX_CONTENDED = 2, /* what glibc and Rust keep in a mutex that has waiters */
};

/* The kernel's headers give the numbers of only one word size at a time. */
static const struct {
    int16_t wide;
    int16_t narrow;
    enum role role;
} calls[] = {
    {202, 240, ROLE_FUTEX},         /* futex */
    {ABSENT, 422, ROLE_FUTEX},      /* futex_time64 */
    {0, 3, ROLE_FILE},              /* read */
    {1, 4, ROLE_FILE},              /* write */
    {3, 6, ROLE_FILE},              /* close */
    {16, 54, ROLE_FILE},            /* ioctl */
    {17, 180, ROLE_FILE},           /* pread64 */
    {18, 181, ROLE_FILE},           /* pwrite64 */
    {19, 145, ROLE_FILE},           /* readv */
    {20, 146, ROLE_FILE},           /* writev */
    {40, 187, ROLE_FILE},           /* sendfile */
    {ABSENT, 239, ROLE_FILE},       /* sendfile64 */
    {42, 362, ROLE_FILE},           /* connect */
    {43, ABSENT, ROLE_FILE},        /* accept */
    {288, 364, ROLE_FILE},          /* accept4 */
    {44, 369, ROLE_FILE},           /* sendto */
    {45, 371, ROLE_FILE},           /* recvfrom */
    {46, 370, ROLE_FILE},           /* sendmsg */
    {47, 372, ROLE_FILE},           /* recvmsg */
    {299, 337, ROLE_FILE},          /* recvmmsg */
    {307, 345, ROLE_FILE},          /* sendmmsg */
    {74, 118, ROLE_FILE},           /* fsync */
    {75, 148, ROLE_FILE},           /* fdatasync */
    {77, 93, ROLE_FILE},            /* ftruncate */
    {ABSENT, 194, ROLE_FILE},       /* ftruncate64 */
    {187, 225, ROLE_FILE},          /* readahead */
    {217, 220, ROLE_FILE},          /* getdents64 */
    {275, 313, ROLE_SPLICE},        /* splice */
    {277, 314, ROLE_FILE},          /* sync_file_range */
    {285, 324, ROLE_FILE},          /* fallocate */
    {295, 333, ROLE_FILE},          /* preadv */
    {296, 334, ROLE_FILE},          /* pwritev */
    {326, 377, ROLE_FILE},          /* copy_file_range */
    {327, 378, ROLE_FILE},          /* preadv2 */
    {328, 379, ROLE_FILE},          /* pwritev2 */
    {72, 55, ROLE_FILE_LOCK},       /* fcntl */
    {ABSENT, 221, ROLE_FILE_LOCK},  /* fcntl64 */
    {73, 143, ROLE_FILE_LOCK},      /* flock */
    {ABSENT, 102, ROLE_SOCKETCALL}, /* socketcall */
    {7, 168, ROLE_POLL},            /* poll */
    {271, 309, ROLE_POLL},          /* ppoll */
    {ABSENT, 414, ROLE_POLL},       /* ppoll_time64 */
    {23, 142, ROLE_SELECT},         /* select */
    {270, 308, ROLE_SELECT},        /* pselect6 */
    {ABSENT, 413, ROLE_SELECT},     /* pselect6_time64 */
    {232, 256, ROLE_EVENTS},        /* epoll_wait */
    {281, 319, ROLE_EVENTS},        /* epoll_pwait */
    {441, 441, ROLE_EVENTS},        /* epoll_pwait2 */
    {426, 426, ROLE_EVENTS},        /* io_uring_enter */
    {449, 449, ROLE_EVENTS},        /* futex_waitv */
    {34, 29, ROLE_EVENTS},          /* pause */
    {128, 177, ROLE_EVENTS},        /* rt_sigtimedwait */
    {ABSENT, 421, ROLE_EVENTS},     /* rt_sigtimedwait_time64 */
    {130, 179, ROLE_EVENTS},        /* rt_sigsuspend */
    {208, 247, ROLE_EVENTS},        /* io_getevents */
    {333, 385, ROLE_EVENTS},        /* io_pgetevents */
    {35, 162, ROLE_SLEEP},          /* nanosleep */
    {230, 267, ROLE_SLEEP},         /* clock_nanosleep */
    {ABSENT, 407, ROLE_SLEEP},      /* clock_nanosleep_time64 */
    {ABSENT, 7, ROLE_CHILD},        /* waitpid */
    {61, 114, ROLE_CHILD},          /* wait4 */
    {247, 284, ROLE_CHILD},         /* waitid */
    {58, 190, ROLE_CHILD},          /* vfork */
    {65, ABSENT, ROLE_SEMAPHORE},   /* semop */
    {220, 420, ROLE_SEMAPHORE},     /* semtimedop */
    {69, 400, ROLE_QUEUE},          /* msgsnd */
    {70, 401, ROLE_QUEUE},          /* msgrcv */
    {242, 279, ROLE_QUEUE},         /* mq_timedsend */
    {243, 280, ROLE_QUEUE},         /* mq_timedreceive */
    {2, 5, ROLE_PATH},              /* open */
    {257, 295, ROLE_PATH},          /* openat */
    {4, 195, ROLE_PATH},            /* stat */
    {262, 300, ROLE_PATH},          /* newfstatat */
    {332, 383, ROLE_PATH},          /* statx */
    {82, 38, ROLE_PATH},            /* rename */
    {264, 302, ROLE_PATH},          /* renameat */
    {316, 353, ROLE_PATH},          /* renameat2 */
    {83, 39, ROLE_PATH},            /* mkdir */
    {87, 10, ROLE_PATH},            /* unlink */
    {263, 301, ROLE_PATH},          /* unlinkat */
    {26, 144, ROLE_DISK},           /* msync */
    {162, 36, ROLE_DISK},           /* sync */
    {306, 344, ROLE_DISK},          /* syncfs */
};

static enum role role_of(const struct wait_call *call)
{
    for (size_t index = 0; index < COUNT_OF(calls) && call->number >= 0; index++) {
        if (call->number == (call->word_size == 4 ? calls[index].narrow : calls[index].wide))
            return calls[index].role;
    }
    return ROLE_NONE;
}

bool wait_call_takes_file(const struct wait_call *call)
{
    return role_of(call) == ROLE_FILE || role_of(call) == ROLE_FILE_LOCK;
}

bool wait_call_polls_one_file(const struct wait_call *call)
{
    return role_of(call) == ROLE_POLL && (uint32_t)call->arguments[1] == 1;
}

static struct wait on_futex(const struct wait_call *call)
{
    uint32_t operation = (uint32_t)call->arguments[1] & FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)call->arguments[2];
    /* Robust mutexes, and those of musl, mark their waiters in the top bit. */
    bool is_lock =
        operation == FUTEX_LOCK_PI || operation == FUTEX_LOCK_PI2 ||
        (operation == FUTEX_WAIT &&
         (expected == MUTEX_CONTENDED || (expected & FUTEX_WAITERS && expected != UINT32_MAX)));
    return (struct wait){is_lock ? WAIT_LOCK : WAIT_CONDITION, .address = call->arguments[0]};
}

static struct wait on_file(const struct wait_call *call, const struct wait_file *file)
{
    if (file && (S_ISREG(file->mode) || S_ISDIR(file->mode) || S_ISBLK(file->mode)) && file->name &&
        file->name[0] != '[')
        return (struct wait){WAIT_DISK, .object = file->name, .device = file->device};
    if (!file || call->is_for_disk)
        return (struct wait){.kind = call->is_for_disk ? WAIT_DISK : WAIT_OTHER};
    if (S_ISSOCK(file->mode))
        return (struct wait){WAIT_NETWORK, file->is_listening ? WAIT_LISTENS : 0,
                             .object = file->name};
    if (S_ISFIFO(file->mode))
        return (struct wait){WAIT_PIPE, .object = file->name};
    if (file->name && strcmp(file->name, "[timerfd]") == 0)
        return (struct wait){.kind = WAIT_SLEEP};
    return (struct wait){S_ISCHR(file->mode) ? WAIT_OTHER : WAIT_POLL, .object = file->name};
}

static struct wait on_poll(const struct wait_call *call, const struct wait_file *file)
{
    uint32_t count = (uint32_t)call->arguments[1];
    if (count == 1 && file && (S_ISSOCK(file->mode) || S_ISFIFO(file->mode)))
        return on_file(call, file);
    return (struct wait){.kind = count ? WAIT_POLL : WAIT_SLEEP};
}

static enum wait_kind kind_of(const struct wait_call *call, enum role role)
{
    if (call->number < 0)
        return call->is_uninterruptible ? WAIT_PAGE_FAULT : WAIT_OTHER;
    switch (role) {
    case ROLE_EVENTS:
        return WAIT_POLL;
    case ROLE_SLEEP:
        return WAIT_SLEEP;
    case ROLE_CHILD:
        return WAIT_CHILD;
    case ROLE_SEMAPHORE:
        return WAIT_LOCK;
    case ROLE_QUEUE:
        return WAIT_PIPE;
    case ROLE_PATH:
        return call->is_uninterruptible ? WAIT_DISK : WAIT_OTHER;
    default:
        return call->is_for_disk || role == ROLE_DISK ? WAIT_DISK : WAIT_OTHER;
    }
}

struct wait wait_call_classify(const struct wait_call *call, const struct wait_file *file)
{
    enum role role = role_of(call);
    switch (role) {
    case ROLE_FUTEX:
        return on_futex(call);
    case ROLE_FILE:
        return on_file(call, file);
    case ROLE_FILE_LOCK:
        return (struct wait){WAIT_LOCK, .object = file ? file->name : NULL};
    case ROLE_SOCKETCALL:
        return file && S_ISSOCK(file->mode) ? on_file(call, file)
                                            : (struct wait){.kind = WAIT_NETWORK};
    case ROLE_SPLICE: /* one of its ends is a pipe, and either may be the slow one */
        if (file && S_ISSOCK(file->mode))
            return on_file(call, file);
        return (struct wait){.kind = call->is_uninterruptible ? WAIT_DISK : WAIT_PIPE};
    case ROLE_SELECT:
        if (file && file->is_polled && (S_ISSOCK(file->mode) || S_ISFIFO(file->mode)))
            return on_file(call, file);
        return (struct wait){.kind = (uint32_t)call->arguments[0] ? WAIT_POLL : WAIT_SLEEP};
    case ROLE_POLL:
        return on_poll(call, file);
    default:
        return (struct wait){.kind = kind_of(call, role)};
    }
}

#include "capture/linux/wait_call.h"

#include <linux/futex.h>
#include <linux/net.h>
#include <string.h>
#include <sys/stat.h>

enum {
    /* See __lll_cond_lock in glibc's sysdeps/nptl/lowlevellock.h. */
    MUTEX_CONTENDED = 2, /* what glibc and Rust keep in a mutex that has waiters */
};

enum syscall_kind wait_call_kind(const struct wait_call *call)
{
    enum syscall_kind kind = syscall_kind_of(call->number, call->word_size);
    return kind == SYSCALL_RESTART && call->resumed ? call->resumed : kind;
}

bool wait_call_takes_file(const struct wait_call *call)
{
    enum syscall_kind kind = wait_call_kind(call);
    return kind >= SYSCALL_READ && kind <= SYSCALL_SPLICE;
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

static unsigned socket_flags(const struct wait_call *call, const struct wait_file *file)
{
    enum syscall_kind kind = wait_call_kind(call);
    bool reads = kind == SYSCALL_READ || file->interest == INTEREST_INPUT;
    bool accepts = kind == SYSCALL_ACCEPT;
    if (kind == SYSCALL_SOCKETCALL) {
        uint64_t which = call->arguments[0];
        reads = which == SYS_RECV || which == SYS_RECVFROM || which == SYS_RECVMSG ||
                which == SYS_RECVMMSG;
        accepts = which == SYS_ACCEPT || which == SYS_ACCEPT4;
    }
    if (accepts || file->is_listening)
        return WAIT_LISTENS;
    return reads && file->is_accepted ? WAIT_FOR_CLIENT : 0;
}

static struct wait on_file(const struct wait_call *call, const struct wait_file *file)
{
    if (file && (S_ISREG(file->mode) || S_ISDIR(file->mode) || S_ISBLK(file->mode)) && file->name &&
        file->name[0] != '[')
        return (struct wait){WAIT_DISK, .object = file->name, .device = file->device};
    if (!file || call->is_for_disk)
        return (struct wait){.kind = call->is_for_disk ? WAIT_DISK : WAIT_OTHER};
    if (S_ISSOCK(file->mode))
        return (struct wait){WAIT_NETWORK, socket_flags(call, file), .object = file->name};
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

static enum wait_kind kind_of(const struct wait_call *call, enum syscall_kind kind)
{
    if (call->number < 0)
        return call->is_uninterruptible ? WAIT_PAGE_FAULT : WAIT_OTHER;
    switch (kind) {
    case SYSCALL_EVENTS:
        return WAIT_POLL;
    case SYSCALL_SLEEP:
        return WAIT_SLEEP;
    case SYSCALL_CHILD:
        return WAIT_CHILD;
    case SYSCALL_SEMAPHORE:
        return WAIT_LOCK;
    case SYSCALL_QUEUE:
        return WAIT_PIPE;
    case SYSCALL_PATH:
        return call->is_uninterruptible ? WAIT_DISK : WAIT_OTHER;
    default:
        return call->is_for_disk || kind == SYSCALL_DISK ? WAIT_DISK : WAIT_OTHER;
    }
}

struct wait wait_call_classify(const struct wait_call *call, const struct wait_file *file)
{
    enum syscall_kind kind = wait_call_kind(call);
    switch (kind) {
    case SYSCALL_FUTEX:
        return on_futex(call);
    case SYSCALL_ACCEPT: /* another thread may have closed the descriptor since */
        return file && S_ISSOCK(file->mode) ? on_file(call, file)
                                            : (struct wait){WAIT_NETWORK, .flags = WAIT_LISTENS};
    case SYSCALL_READ:
    case SYSCALL_FILE:
    case SYSCALL_CLOSE:
        return on_file(call, file);
    case SYSCALL_FILE_LOCK:
        return (struct wait){WAIT_LOCK, .object = file ? file->name : NULL};
    case SYSCALL_SOCKETCALL:
        return file && S_ISSOCK(file->mode) ? on_file(call, file)
                                            : (struct wait){.kind = WAIT_NETWORK};
    case SYSCALL_SPLICE: /* one of its ends is a pipe, and either may be the slow one */
        if (file && S_ISSOCK(file->mode))
            return on_file(call, file);
        return (struct wait){.kind = call->is_uninterruptible ? WAIT_DISK : WAIT_PIPE};
    case SYSCALL_SELECT:
        if (file && file->interest && (S_ISSOCK(file->mode) || S_ISFIFO(file->mode)))
            return on_file(call, file);
        return (struct wait){.kind = (uint32_t)call->arguments[0] ? WAIT_POLL : WAIT_SLEEP};
    case SYSCALL_POLL:
        return on_poll(call, file);
    default:
        return (struct wait){.kind = kind_of(call, kind)};
    }
}

/* Sorts the system calls that can block by what they wait for. Each architecture has its own
 * numbers. */
#pragma once

#include <stdint.h>

enum syscall_kind {
    SYSCALL_OTHER,
    /* The first argument of these four is a descriptor: */
    SYSCALL_FILE,
    SYSCALL_CLOSE,
    SYSCALL_FILE_LOCK,
    SYSCALL_SPLICE,
    SYSCALL_SOCKETCALL, /* any socket call, on a 32-bit system */
    SYSCALL_POLL,
    SYSCALL_SELECT,
    SYSCALL_FUTEX,
    SYSCALL_EVENTS, /* epoll, io_uring, AIO and signals */
    SYSCALL_SLEEP,
    SYSCALL_CHILD,
    SYSCALL_SEMAPHORE,
    SYSCALL_QUEUE, /* of messages */
    SYSCALL_PATH,  /* it looks up a path */
    SYSCALL_DISK,  /* it writes back without naming a file */
};

/* A negative number is SYSCALL_OTHER. */
enum syscall_kind syscall_kind_of(int64_t number, uint8_t word_size);

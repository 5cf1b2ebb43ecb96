/* Sorts the system calls that can block by what they wait for. Each architecture has its own
 * numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/target_memory.h"

enum syscall_kind {
    SYSCALL_OTHER,
    /* The first argument of these six is a descriptor: */
    SYSCALL_READ,
    SYSCALL_ACCEPT,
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
    SYSCALL_QUEUE,   /* of messages */
    SYSCALL_PATH,    /* it looks up a path */
    SYSCALL_DISK,    /* it writes back without naming a file */
    SYSCALL_RESTART, /* it resumes a sleep, a poll or a timed futex wait, with the same arguments */
};

/* A negative number is SYSCALL_OTHER. */
enum syscall_kind syscall_kind_of(int64_t number, uint8_t word_size);

/* The code that made a system call. */
struct syscall_origin {
    uint64_t address; /* outside the vDSO */
    bool is_generic;  /* it is glibc's syscall(), which makes any call for other code */
};

/* For a thread that is blocked with these registers. */
struct syscall_origin syscall_origin_of(struct target_memory *memory, uint64_t address,
                                        uint64_t stack_pointer, uint8_t word_size);

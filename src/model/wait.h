/* Time that a thread spent off the CPU. Recordings store the enum's numbers, so add values only at
 * the end. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum wait_kind {
    WAIT_OTHER = 0, /* also stands for kinds that only a later release knows */
    WAIT_LOCK = 1,
    WAIT_CONDITION = 2,
    WAIT_DISK = 3,
    WAIT_NETWORK = 4,
    WAIT_PIPE = 5,
    WAIT_SLEEP = 6,
    WAIT_PAGE_FAULT = 7,
    WAIT_PREEMPTED = 8,
    WAIT_THROTTLED = 9,
    WAIT_RUN_QUEUE = 10, /* woken, and not yet given a CPU */
    WAIT_POLL = 11,      /* for any of several things, as in epoll_wait */
    WAIT_CHILD = 12,     /* for another process to end */
    WAIT_STOLEN = 13,    /* it had a CPU, which the hypervisor or an interrupt took */
    WAIT_GC = 14,        /* its runtime had stopped it for a garbage collection */
    WAIT_KIND_COUNT,
};

/* A stable word for scripts, such as "page_fault". */
const char *wait_kind_key(enum wait_kind kind);

/* Whether the thread was ready to run, and not blocked. */
static inline bool wait_is_for_cpu(enum wait_kind kind)
{
    return kind == WAIT_PREEMPTED || kind == WAIT_THROTTLED || kind == WAIT_RUN_QUEUE ||
           kind == WAIT_STOLEN;
}

enum wait_flag {
    WAIT_BEGAN_EARLIER = 1,  /* than the recording, to whose start it is cut */
    WAIT_UNFINISHED = 2,     /* when the recording ended */
    WAIT_WRITES = 4,         /* of a disk request */
    WAIT_LISTENS = 8,        /* on a socket, for new connections */
    WAIT_RECONSTRUCTED = 16, /* from the scheduler's totals, since an event of it was missed */
    WAIT_NO_MONITOR = 4096,  /* its runtime found that the thread was not entering a monitor */
    WAIT_FOR_CLIENT = 2048,  /* for input on a connection that a listening socket accepted */
    WAIT_CONTINUES =
        65536, /* of an engine that polls: the thread has not run since its last wait */
    /* These describe a wait that was still in progress when it was read: */
    WAIT_HAS_OWNER = 32,      /* its waker did not end it, but is the thread that owns its lock */
    WAIT_PEER_WAITS = 64,     /* a client is waiting for the thread's answer */
    WAIT_HOLDS_LOCK = 128,    /* the thread owns some lock, whether or not another waits for that */
    WAIT_IS_RUNNING = 256,    /* of a thread's state: it is on a CPU, or ready for one */
    WAIT_IS_STOPPED = 512,    /* of a state: by a signal, a debugger, a freezer or a suspension */
    WAIT_OWNER_EXITED = 1024, /* the thread that owns its lock has ended, and left that locked */
    WAIT_IS_UNINTERRUPTIBLE = 8192, /* of a state: Linux's state D */
    WAIT_RETRIES = 32768, /* the thread may wake now and then, only to try the same lock again */
    /* Set by a merge, with WAIT_UNFINISHED: a later recording follows the one that had ended. */
    WAIT_IS_SUPERSEDED = 16384,
};

/* It borrows its strings, which may be NULL. */
struct wait {
    /* As the engine saw it. A report may know better from the names in the stack. */
    enum wait_kind kind;
    unsigned flags;
    /* Nanoseconds. Of short waits only some are kept, and each weighs for weight / length of them.
     * It is 0 if the engine only polled the thread, and so knows no count. */
    uint64_t length;
    uint64_t address; /* of the lock or the condition, or 0 */
    uint64_t bytes;   /* of a disk request */
    const char
        *object; /* a file's path, a socket's peer, a pipe, or with an address a lock's name */
    const char *device; /* that holds the file */
    /* The thread that owns the lock, or 0. A recording has it as the waker, with WAIT_HAS_OWNER.
     * The tid alone is 0 if only the process is known. */
    uint32_t owner_pid;
    uint32_t owner_tid;
};

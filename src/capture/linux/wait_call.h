/* Tells the kind of a wait from the system call in which a thread is blocked. */
#pragma once

#include <sys/types.h>

#include "arch/linux/syscalls.h"
#include "capture/linux/record_file.h"
#include "model/wait.h"

struct wait_call {
    int64_t number; /* negative if the thread is in none */
    uint64_t arguments[3];
    uint8_t word_size;
    bool is_uninterruptible;   /* state D */
    bool is_for_disk;          /* the kernel counts it as I/O wait */
    enum syscall_kind resumed; /* by restart_syscall */
};

/* The file that the call is about. */
struct wait_file {
    mode_t mode;        /* only its type counts */
    bool is_listening;  /* of a socket */
    const char *name;   /* a path, a peer, or a label such as "[eventfd]"; NULL if unknown */
    const char *device; /* or NULL */
    bool is_accepted;
    enum record_interest interest;
};

/* Whether its first argument is a descriptor. */
bool wait_call_takes_file(const struct wait_call *call);

/* That of the call which it resumes, if it does. */
enum syscall_kind wait_call_kind(const struct wait_call *call);

/* All but the length. `file` is the one behind the first argument, or the only one that is polled.
 * It may be NULL, and is ignored if the call has none. The result borrows its strings. */
struct wait wait_call_classify(const struct wait_call *call, const struct wait_file *file);

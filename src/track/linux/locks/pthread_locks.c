#include "track/linux/locks/pthread_locks.h"

#include <linux/futex.h>

#include "base/cursor.h"

enum {
    MAX_TID = 4 << 20, /* PID_MAX_LIMIT in Linux's include/linux/threads.h */
    MAX_LOCK_BYTES = 56,
};

/* A mutex's __kind and __lock, from glibc's sysdeps/nptl/pthreadP.h and lowlevellock.h. */
enum {
    GLIBC_TYPE = 3,
    GLIBC_RECURSIVE = 1,
    GLIBC_ADAPTIVE = 3,
    GLIBC_ROBUST = 16,
    GLIBC_PROTECTS = 64,
    GLIBC_SHARED = 128,
    GLIBC_ELISION = 256 | 512,
    GLIBC_CONTENDED = 2,
    GLIBC_BELOW_CEILING = (1 << 19) - 1,
    GLIBC_INCONSISTENT = INT32_MAX, /* in __owner, after a robust mutex's owner has died */
};

/* From glibc's sysdeps/nptl/pthreadP.h and nptl/pthread_rwlock_common.c, as of 2.25. */
enum {
    RWLOCK_WRITE_PHASE_FUTEX = 8,
    RWLOCK_WRITERS_FUTEX = 12,
    RWLOCK_IS_WRITTEN = 1 | 2,  /* PTHREAD_RWLOCK_WRPHASE and PTHREAD_RWLOCK_WRLOCKED */
    RWLOCK_HAS_WAITERS = 1 | 2, /* with PTHREAD_RWLOCK_FUTEX_USED */
    RWLOCK_MAX_PREFERENCE = 2,
};

/* A mutex's _m_type, from musl's src/thread/pthread_mutexattr_set*.c. */
enum {
    MUSL_TYPE = 3,
    MUSL_ROBUST = 4,
    MUSL_SHARED = 128,
};

struct futex_wait {
    uint64_t word;
    uint32_t command;
    uint32_t expected;
    bool is_private;
    bool has_timeout;
};

/* struct __pthread_mutex_s, in glibc's sysdeps/x86/nptl/bits/struct_mutex.h. */
struct glibc_mutex {
    uint32_t lock;
    uint32_t count;
    uint32_t owner;
    uint32_t users;
    uint32_t kind;
    uint32_t spins;
    bool is_listed; /* in its owner's robust list */
};

/* The cursor has failed if the lock cannot be read, or is not aligned as its type is. */
static struct cursor read_lock(struct live_process *process, uint64_t address, size_t size_32,
                               size_t size_64, uint8_t copy[MAX_LOCK_BYTES])
{
    struct cursor bytes = cursor_over(copy, process->word_size == 4 ? size_32 : size_64);
    if (address % process->word_size || !live_read(process, address, copy, bytes.left))
        cursor_fail(&bytes);
    return bytes;
}

static bool read_glibc_mutex(struct live_process *process, uint64_t address,
                             struct glibc_mutex *mutex)
{
    uint8_t copy[MAX_LOCK_BYTES];
    struct cursor bytes = read_lock(process, address, 24, 40, copy);
    mutex->lock = cursor_u32(&bytes);
    mutex->count = cursor_u32(&bytes);
    mutex->owner = cursor_u32(&bytes);
    if (process->word_size == 4) {
        mutex->kind = cursor_u32(&bytes);
        mutex->users = cursor_u32(&bytes);
        uint32_t either = cursor_u32(&bytes);
        mutex->is_listed = mutex->kind & GLIBC_ROBUST && either;
        mutex->spins = mutex->is_listed ? 0 : either;
    } else {
        mutex->users = cursor_u32(&bytes);
        mutex->kind = cursor_u32(&bytes);
        mutex->spins = cursor_u32(&bytes);
        uint64_t previous = cursor_u64(&bytes);
        mutex->is_listed = cursor_u64(&bytes) || previous;
    }
    uint32_t type = mutex->kind & GLIBC_TYPE;
    uint32_t protocol = mutex->kind & ~(uint32_t)(GLIBC_TYPE | GLIBC_SHARED | GLIBC_ELISION);
    bool is_known = !protocol || protocol == GLIBC_PROTECTS || protocol == GLIBC_ROBUST;
    return !bytes.failed && is_known && mutex->users && mutex->users <= MAX_TID &&
           (type == GLIBC_RECURSIVE ? mutex->count > 0 : mutex->count == (protocol != 0)) &&
           (type == GLIBC_ADAPTIVE || !mutex->spins) &&
           mutex->is_listed == ((protocol & GLIBC_ROBUST) != 0);
}

/* Rust's locks wait with FUTEX_WAIT_BITSET too, but glibc's do so only with a timeout. */
static struct pthread_lock as_glibc_mutex(struct live_process *process,
                                          const struct futex_wait *wait)
{
    struct glibc_mutex mutex;
    if ((wait->command == FUTEX_WAIT_BITSET && !wait->has_timeout) ||
        !read_glibc_mutex(process, wait->word, &mutex) || mutex.lock != wait->expected ||
        wait->is_private == ((mutex.kind & GLIBC_SHARED) != 0))
        return (struct pthread_lock){0};
    uint32_t owner = mutex.owner;
    if (mutex.kind & GLIBC_ROBUST) {
        owner = mutex.lock & FUTEX_TID_MASK;
        if (!(mutex.lock & FUTEX_WAITERS) ||
            (mutex.owner != owner && mutex.owner != GLIBC_INCONSISTENT))
            owner = 0;
    } else if ((mutex.kind & GLIBC_PROTECTS ? mutex.lock & GLIBC_BELOW_CEILING : mutex.lock) !=
               GLIBC_CONTENDED) {
        owner = 0;
    }
    return (struct pthread_lock){owner, wait->word, !wait->is_private};
}

/* struct __pthread_rwlock_arch_t, in glibc's sysdeps/x86/nptl/bits/struct_rwlock.h. */
static struct pthread_lock as_glibc_rwlock(struct live_process *process,
                                           const struct futex_wait *wait, uint32_t offset)
{
    uint8_t copy[MAX_LOCK_BYTES];
    struct cursor bytes = read_lock(process, wait->word - offset, 32, 56, copy);
    uint32_t readers = cursor_u32(&bytes);
    uint32_t writers = cursor_u32(&bytes);
    uint32_t phase_futex = cursor_u32(&bytes);
    uint32_t writers_futex = cursor_u32(&bytes);
    uint64_t padding = cursor_u64(&bytes);
    uint32_t owner, shared, preference;
    if (process->word_size == 4) {
        preference = cursor_u8(&bytes);
        shared = cursor_u8(&bytes);
        padding |= cursor_u16(&bytes) >> 8;
        owner = cursor_u32(&bytes);
    } else {
        owner = cursor_u32(&bytes);
        shared = cursor_u32(&bytes);
        padding |= cursor_u64(&bytes) >> 8;
        padding |= cursor_u64(&bytes);
        preference = cursor_u32(&bytes);
    }
    uint32_t awaited = offset == RWLOCK_WRITERS_FUTEX ? writers_futex : phase_futex;
    bool is_held = (readers & RWLOCK_IS_WRITTEN) == RWLOCK_IS_WRITTEN && writers <= MAX_TID &&
                   (phase_futex | 2) == RWLOCK_HAS_WAITERS &&
                   (writers_futex | 2) == RWLOCK_HAS_WAITERS && awaited == RWLOCK_HAS_WAITERS;
    if (bytes.failed || !is_held || wait->expected != awaited || padding ||
        preference > RWLOCK_MAX_PREFERENCE || shared != !wait->is_private)
        return (struct pthread_lock){0};
    return (struct pthread_lock){owner, wait->word, shared};
}

/* Of musl's mutexes, only those that are not plain hold an id. They are linked into their owner's
 * list (the _m_ fields in src/internal/pthread_impl.h). */
static struct pthread_lock as_musl_mutex(struct live_process *process,
                                         const struct futex_wait *wait)
{
    uint8_t copy[MAX_LOCK_BYTES];
    uint64_t start = wait->word - sizeof(uint32_t);
    size_t word_size = process->word_size;
    struct cursor bytes = read_lock(process, start, 24, 40, copy);
    uint32_t type = cursor_u32(&bytes);
    uint32_t lock = cursor_u32(&bytes);
    uint32_t waiters = cursor_u32(&bytes);
    cursor_bytes(&bytes, 3 * word_size - 3 * sizeof(uint32_t));
    uint64_t previous = cursor_unsigned(&bytes, word_size);
    uint64_t next = cursor_unsigned(&bytes, word_size);
    bool is_shared = type & MUSL_SHARED;
    if (bytes.failed || wait->command != FUTEX_WAIT || !(type & (MUSL_TYPE | MUSL_ROBUST)) ||
        type & ~(uint32_t)(MUSL_TYPE | MUSL_ROBUST | MUSL_SHARED) ||
        is_shared == wait->is_private || lock != wait->expected || !(lock & FUTEX_WAITERS) ||
        !waiters || waiters > MAX_TID || !previous || !next ||
        (!is_shared && live_peek_word(process, previous) != start + 4 * word_size))
        return (struct pthread_lock){0};
    return (struct pthread_lock){lock & FUTEX_TID_MASK, wait->word, is_shared};
}

static struct pthread_lock read_any(struct live_process *process, const struct futex_wait *wait,
                                    bool is_in_libc)
{
    /* Here the kernel itself demands the owner's id. */
    if (wait->command == FUTEX_LOCK_PI || wait->command == FUTEX_LOCK_PI2)
        return (struct pthread_lock){(uint32_t)live_peek(process, wait->word, sizeof(uint32_t)) &
                                         FUTEX_TID_MASK,
                                     wait->word, !wait->is_private};
    if (!is_in_libc || !wait->expected ||
        (wait->command != FUTEX_WAIT && wait->command != FUTEX_WAIT_BITSET))
        return (struct pthread_lock){0};
    if (wait->expected == RWLOCK_HAS_WAITERS) {
        struct pthread_lock lock = as_glibc_rwlock(process, wait, RWLOCK_WRITE_PHASE_FUTEX);
        return lock.owner ? lock : as_glibc_rwlock(process, wait, RWLOCK_WRITERS_FUTEX);
    }
    struct pthread_lock lock = as_glibc_mutex(process, wait);
    return lock.owner ? lock : as_musl_mutex(process, wait);
}

struct pthread_lock pthread_lock_read(struct live_process *process, const struct proc_syscall *call,
                                      bool is_in_libc)
{
    uint32_t operation = (uint32_t)call->arguments[1];
    struct futex_wait wait = {call->arguments[0], operation & FUTEX_CMD_MASK,
                              (uint32_t)call->arguments[2], operation & FUTEX_PRIVATE_FLAG,
                              call->arguments[3]};
    struct pthread_lock lock = read_any(process, &wait, is_in_libc);
    return lock.owner <= MAX_TID ? lock : (struct pthread_lock){0};
}

#include "arch/linux/syscalls.h"

#include <string.h>

#include "base/compiler.h"

enum {
    ABSENT = -1,
};

/* From syscall_64.tbl and syscall_32.tbl in arch/x86/entry/syscalls. The kernel's headers give the
 * numbers of only one word size at a time. */
static const struct {
    int16_t number_64;
    int16_t number_32;
    enum syscall_kind kind;
} calls[] = {
    {202, 240, SYSCALL_FUTEX},         /* futex */
    {ABSENT, 422, SYSCALL_FUTEX},      /* futex_time64 */
    {0, 3, SYSCALL_READ},              /* read */
    {1, 4, SYSCALL_FILE},              /* write */
    {3, 6, SYSCALL_CLOSE},             /* close */
    {16, 54, SYSCALL_FILE},            /* ioctl */
    {17, 180, SYSCALL_FILE},           /* pread64 */
    {18, 181, SYSCALL_FILE},           /* pwrite64 */
    {19, 145, SYSCALL_READ},           /* readv */
    {20, 146, SYSCALL_FILE},           /* writev */
    {40, 187, SYSCALL_FILE},           /* sendfile */
    {ABSENT, 239, SYSCALL_FILE},       /* sendfile64 */
    {42, 362, SYSCALL_FILE},           /* connect */
    {43, ABSENT, SYSCALL_ACCEPT},      /* accept */
    {288, 364, SYSCALL_ACCEPT},        /* accept4 */
    {44, 369, SYSCALL_FILE},           /* sendto */
    {45, 371, SYSCALL_READ},           /* recvfrom */
    {46, 370, SYSCALL_FILE},           /* sendmsg */
    {47, 372, SYSCALL_READ},           /* recvmsg */
    {299, 337, SYSCALL_READ},          /* recvmmsg */
    {307, 345, SYSCALL_FILE},          /* sendmmsg */
    {74, 118, SYSCALL_FILE},           /* fsync */
    {75, 148, SYSCALL_FILE},           /* fdatasync */
    {77, 93, SYSCALL_FILE},            /* ftruncate */
    {ABSENT, 194, SYSCALL_FILE},       /* ftruncate64 */
    {187, 225, SYSCALL_FILE},          /* readahead */
    {217, 220, SYSCALL_FILE},          /* getdents64 */
    {275, 313, SYSCALL_SPLICE},        /* splice */
    {277, 314, SYSCALL_FILE},          /* sync_file_range */
    {285, 324, SYSCALL_FILE},          /* fallocate */
    {295, 333, SYSCALL_FILE},          /* preadv */
    {296, 334, SYSCALL_FILE},          /* pwritev */
    {326, 377, SYSCALL_FILE},          /* copy_file_range */
    {327, 378, SYSCALL_FILE},          /* preadv2 */
    {328, 379, SYSCALL_FILE},          /* pwritev2 */
    {72, 55, SYSCALL_FILE_LOCK},       /* fcntl */
    {ABSENT, 221, SYSCALL_FILE_LOCK},  /* fcntl64 */
    {73, 143, SYSCALL_FILE_LOCK},      /* flock */
    {ABSENT, 102, SYSCALL_SOCKETCALL}, /* socketcall */
    {7, 168, SYSCALL_POLL},            /* poll */
    {271, 309, SYSCALL_POLL},          /* ppoll */
    {ABSENT, 414, SYSCALL_POLL},       /* ppoll_time64 */
    {23, 142, SYSCALL_SELECT},         /* select */
    {270, 308, SYSCALL_SELECT},        /* pselect6 */
    {ABSENT, 413, SYSCALL_SELECT},     /* pselect6_time64 */
    {232, 256, SYSCALL_EVENTS},        /* epoll_wait */
    {281, 319, SYSCALL_EVENTS},        /* epoll_pwait */
    {441, 441, SYSCALL_EVENTS},        /* epoll_pwait2 */
    {426, 426, SYSCALL_EVENTS},        /* io_uring_enter */
    {449, 449, SYSCALL_EVENTS},        /* futex_waitv */
    {34, 29, SYSCALL_EVENTS},          /* pause */
    {128, 177, SYSCALL_EVENTS},        /* rt_sigtimedwait */
    {ABSENT, 421, SYSCALL_EVENTS},     /* rt_sigtimedwait_time64 */
    {130, 179, SYSCALL_EVENTS},        /* rt_sigsuspend */
    {208, 247, SYSCALL_EVENTS},        /* io_getevents */
    {333, 385, SYSCALL_EVENTS},        /* io_pgetevents */
    {35, 162, SYSCALL_SLEEP},          /* nanosleep */
    {230, 267, SYSCALL_SLEEP},         /* clock_nanosleep */
    {ABSENT, 407, SYSCALL_SLEEP},      /* clock_nanosleep_time64 */
    {ABSENT, 7, SYSCALL_CHILD},        /* waitpid */
    {61, 114, SYSCALL_CHILD},          /* wait4 */
    {247, 284, SYSCALL_CHILD},         /* waitid */
    {58, 190, SYSCALL_CHILD},          /* vfork */
    {65, ABSENT, SYSCALL_SEMAPHORE},   /* semop */
    {220, 420, SYSCALL_SEMAPHORE},     /* semtimedop */
    {69, 400, SYSCALL_QUEUE},          /* msgsnd */
    {70, 401, SYSCALL_QUEUE},          /* msgrcv */
    {242, 279, SYSCALL_QUEUE},         /* mq_timedsend */
    {243, 280, SYSCALL_QUEUE},         /* mq_timedreceive */
    {2, 5, SYSCALL_PATH},              /* open */
    {257, 295, SYSCALL_PATH},          /* openat */
    {4, 195, SYSCALL_PATH},            /* stat */
    {262, 300, SYSCALL_PATH},          /* newfstatat */
    {332, 383, SYSCALL_PATH},          /* statx */
    {82, 38, SYSCALL_PATH},            /* rename */
    {264, 302, SYSCALL_PATH},          /* renameat */
    {316, 353, SYSCALL_PATH},          /* renameat2 */
    {83, 39, SYSCALL_PATH},            /* mkdir */
    {87, 10, SYSCALL_PATH},            /* unlink */
    {263, 301, SYSCALL_PATH},          /* unlinkat */
    {26, 144, SYSCALL_DISK},           /* msync */
    {162, 36, SYSCALL_DISK},           /* sync */
    {306, 344, SYSCALL_DISK},          /* syncfs */
    {219, 0, SYSCALL_RESTART},         /* restart_syscall */
};

enum syscall_kind syscall_kind_of(int64_t number, uint8_t word_size)
{
    for (size_t index = 0; index < COUNT_OF(calls) && number >= 0; index++) {
        if (number == (word_size == 4 ? calls[index].number_32 : calls[index].number_64))
            return calls[index].kind;
    }
    return SYSCALL_OTHER;
}

static bool has_code(struct target_memory *memory, uint64_t address, const uint8_t *code,
                     size_t size)
{
    uint8_t found[16];
    return memory->read(memory, address, found, size) == MEMORY_OK &&
           memcmp(found, code, size) == 0;
}

struct syscall_origin syscall_origin_of(struct target_memory *memory, uint64_t address,
                                        uint64_t stack_pointer, uint8_t word_size)
{
    /* From glibc's sysdeps/unix/sysv/linux/{x86_64,i386}/syscall.S:
     * mov 8(%rsp), %r9; syscall   and   mov 20(%esp), %eax; call *%gs:16 */
    static const uint8_t generic_64[] = {0x4c, 0x8b, 0x4c, 0x24, 0x08, 0x0f, 0x05};
    static const uint8_t generic_32[] = {0x8b, 0x44, 0x24, 0x14, 0x65, 0xff, 0x15, 0x10, 0, 0, 0};
    /* The end of __kernel_vsyscall: pop %ebp; pop %edx; pop %ecx; ret */
    static const uint8_t vdso_return[] = {0x5d, 0x5a, 0x59, 0xc3};
    uint32_t caller;
    if (word_size == 4 && has_code(memory, address, vdso_return, sizeof(vdso_return)) &&
        memory->read(memory, stack_pointer + 3 * sizeof(caller), &caller, sizeof(caller)) ==
            MEMORY_OK)
        address = caller;
    size_t size = word_size == 4 ? sizeof(generic_32) : sizeof(generic_64);
    return (struct syscall_origin){
        address, has_code(memory, address - size, word_size == 4 ? generic_32 : generic_64, size)};
}

#include "capture/linux/thread_plan.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/compiler.h"
#include "process/linux/remote_memory.h"

enum {
    MAX_ROBUST_LIST_OFFSET = 1024, /* in glibc's struct pthread */
};

struct thread_memory {
    struct target_memory memory;
    uint32_t tid;
};

static enum memory_status read_memory(struct target_memory *memory, uint64_t address, void *into,
                                      size_t size)
{
    uint32_t tid = CONTAINER_OF(memory, struct thread_memory, memory)->tid;
    return remote_memory_copy(tid, address, into, size) == (ssize_t)size ? MEMORY_OK
                                                                         : MEMORY_UNREADABLE;
}

/* /proc does not show a thread pointer. But glibc tells the kernel of each thread's list of robust
 * mutexes, whose head lies in the control block. That block's first and third words point to it
 * (tcbhead_t in sysdeps/x86_64/nptl/tls.h). The kernel answers only for 64-bit threads. */
uint64_t thread_plan_find_pointer(uint32_t tid)
{
    struct thread_memory thread = {{.read = read_memory}, tid};
    uint64_t head = 0;
    size_t size;
    uint64_t words[MAX_ROBUST_LIST_OFFSET / sizeof(uint64_t)];
    if (syscall(SYS_get_robust_list, tid, &head, &size) != 0 || head < sizeof(words) ||
        read_memory(&thread.memory, head - sizeof(words), words, sizeof(words)) != MEMORY_OK)
        return 0;
    for (size_t index = COUNT_OF(words) - 2; index--;) {
        uint64_t address = head - sizeof(words) + index * sizeof(*words);
        if (words[index] == address && words[index + 2] == address)
            return address;
    }
    return 0;
}

struct cursor thread_plan_run(struct plan_runner *runner, const struct copy_plan *plan,
                              uint32_t tid, const struct registers *registers,
                              uint64_t thread_pointer, uint64_t stack_base, size_t max_size)
{
    struct thread_memory thread = {{.read = read_memory}, tid};
    return plan_runner_run(runner, plan,
                           &(struct plan_subject){&thread.memory, registers, thread_pointer, tid,
                                                  max_size, stack_base});
}

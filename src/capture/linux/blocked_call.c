#include "capture/linux/blocked_call.h"

#include <poll.h>
#include <string.h>

#include "arch/linux/thread_regs.h"
#include "base/glob.h"
#include "process/linux/proc.h"
#include "process/linux/remote_memory.h"

/* The kernel's functions that call io_schedule, in mm/, fs/ and block/. */
#define IO_WAITS \
    "*folio_wait* *folio_lock* *wait_on_page* *lock_page* *wait_on_buffer* *lock_buffer* " \
    "*bio_wait* blk_* rq_qos_wait* balance_dirty_pages* *_dio_* *direct_IO*"

struct descriptor {
    int number; /* or -1 */
    enum record_interest interest;
};

bool blocked_call_read(uint32_t tid, struct wait_call *call, struct registers *registers)
{
    char text[256];
    if (!proc_read_start(tid, "syscall", text, sizeof(text)))
        return false;
    struct proc_syscall found;
    if (!proc_parse_syscall(text, &found))
        return true;
    call->number = found.number;
    memcpy(call->arguments, found.arguments, sizeof(call->arguments));
    *registers = thread_regs_of_blocked(found.stack_pointer, found.address);
    return found.stack_pointer;
}

static bool copy(uint32_t tid, uint64_t address, void *into, size_t size)
{
    return remote_memory_copy(tid, address, into, size) == (ssize_t)size;
}

/* The only one in a select's sets for reading and writing. */
static struct descriptor find_selected(uint32_t tid, const struct wait_call *call)
{
    const struct descriptor none = {.number = -1};
    struct descriptor found = none;
    uint32_t count = (uint32_t)call->arguments[0];
    uint8_t sets[2][RECORD_MAX_SELECTED / CHAR_BIT] = {0};
    if (count > RECORD_MAX_SELECTED)
        return none;
    for (size_t set = 0; set < COUNT_OF(sets); set++) {
        uint64_t address = call->arguments[1 + set];
        if (address && !copy(tid, address, sets[set], (count + CHAR_BIT - 1) / CHAR_BIT))
            return none;
    }
    for (uint32_t number = 0; number < count; number++) {
        bool reads = sets[0][number / CHAR_BIT] >> number % CHAR_BIT & 1;
        bool writes = sets[1][number / CHAR_BIT] >> number % CHAR_BIT & 1;
        if (!reads && !writes)
            continue;
        if (found.interest)
            return none;
        found = (struct descriptor){(int)number, writes ? INTEREST_OTHER : INTEREST_INPUT};
    }
    return found;
}

static struct descriptor find_descriptor(uint32_t tid, const struct wait_call *call)
{
    enum syscall_kind kind = wait_call_kind(call);
    struct pollfd polled;
    if (wait_call_takes_file(call))
        return (struct descriptor){(int)call->arguments[0], INTEREST_NONE};
    if (kind == SYSCALL_SELECT)
        return find_selected(tid, call);
    if (kind == SYSCALL_SOCKETCALL && copy(tid, call->arguments[1], &polled.fd, sizeof(polled.fd)))
        return (struct descriptor){polled.fd, INTEREST_OTHER};
    if (kind == SYSCALL_POLL && (uint32_t)call->arguments[1] == 1 &&
        copy(tid, call->arguments[0], &polled, sizeof(polled)))
        return (struct descriptor){polled.fd,
                                   polled.events & POLLOUT ? INTEREST_OTHER : INTEREST_INPUT};
    return (struct descriptor){.number = -1};
}

/* /proc shows neither what restart_syscall resumes nor an I/O wait, but it names the kernel's
 * function in which the thread sleeps. That is "0" where it is hidden. */
static void read_wait_channel(uint32_t tid, struct wait_call *call)
{
    char function[128];
    if (!proc_read_start(tid, "wchan", function, sizeof(function)) || strcmp(function, "0") == 0)
        return;
    call->is_for_disk = call->is_uninterruptible && glob_matches_any(IO_WAITS, function, false);
    call->resumed = strstr(function, "futex")  ? SYSCALL_FUTEX
                    : strstr(function, "poll") ? SYSCALL_POLL
                                               : SYSCALL_SLEEP;
}

struct wait blocked_call_classify(struct open_files *files, uint32_t tid, struct wait_call *call)
{
    for (size_t index = 0; index < COUNT_OF(call->arguments) && call->word_size == 4; index++)
        call->arguments[index] &= UINT32_MAX;
    struct proc_status status = {0};
    proc_read_status(tid, &status);
    /* A stopped thread has left the call that /proc still shows. */
    if (status.state == 'T' || status.state == 't')
        call->number = -1;
    call->is_uninterruptible = status.state == 'D';
    if (call->is_uninterruptible || wait_call_kind(call) == SYSCALL_RESTART)
        read_wait_channel(tid, call);
    struct descriptor descriptor = find_descriptor(tid, call);
    struct wait_file file;
    if (descriptor.number < 0 || !open_files_describe(files, tid, descriptor.number, &file))
        return wait_call_classify(call, NULL);
    file.interest = descriptor.interest;
    return wait_call_classify(call, &file);
}

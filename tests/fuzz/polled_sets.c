/* Reads the sets of a poll or a select from our own memory. The input has the call's number and its
 * count, and then the sets, which end at a page that cannot be read. */
#include <sys/mman.h>
#include <unistd.h>

#include "base/cursor.h"
#include "capture/linux/blocked_call.h"
#include "capture/states/watched_sockets_linux.h"
#include "fuzz.h"

enum {
    ROOM = 4096,
};

static void read_call(struct proc_syscall call, uint8_t word_size)
{
    uint32_t tid = (uint32_t)getpid();
    CLEANUP(watched_sockets_deinit) struct watched_sockets sockets = {0};
    watched_sockets_find_owned(&sockets, tid);
    watched_sockets_add_thread(&sockets, (struct blocked_thread){.tid = tid}, &call);
    assert(sockets.watched.count <= sockets.owned.count);
    CLEANUP(open_files_deinit) struct open_files files = {0};
    struct wait_call blocked = {call.number, .word_size = word_size};
    memcpy(blocked.arguments, call.arguments, sizeof(blocked.arguments));
    fuzz_touch(blocked_call_classify(&files, tid, &blocked).object ?: "");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = cursor_over(data, MIN(size, (size_t)ROOM));
    int64_t number = cursor_u16(&input);
    uint64_t count = cursor_u32(&input);
    if (input.failed)
        return 0;
    uint8_t *pages =
        mmap(NULL, 2UL * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
    mprotect(pages, ROOM, PROT_READ | PROT_WRITE);
    uint64_t sets = (uintptr_t)memcpy(pages + ROOM - input.left, input.next, input.left);
    for (uint8_t word_size = 4; word_size <= 8; word_size *= 2) {
        uint64_t stack = word_size == 4 ? UINT32_MAX : UINT64_MAX;
        read_call((struct proc_syscall){number, {sets, count}, .stack_pointer = stack}, word_size);
        read_call((struct proc_syscall){number,
                                        {count, sets, sets + input.left / 2},
                                        .stack_pointer = stack},
                  word_size);
    }
    munmap(pages, 2UL * ROOM);
    return 0;
}

/* Finds a lock's owner. The input has four parts, each ended by a NUL: the thread's syscall file,
 * /proc/locks, every other file in /proc, and the process's memory. */
#include "track/linux/locks/native_locks.h"
#include "fuzz.h"
#include "track/identity.h"

enum {
    MEMORY_ADDRESS = 0x1000,
    PID = 7,
};

struct fake {
    struct linux_host host;
    struct live_process process;
    const char *texts[3];
    struct cursor memory;
};

static uint64_t now(struct host *host)
{
    (void)host;
    return 1;
}

static bool read_proc(struct linux_host *host, const char *path, struct buffer *text)
{
    const struct fake *fake = CONTAINER_OF(host, struct fake, host);
    buffer_append_text(text, fake->texts[strstr(path, "syscall") ? 0
                                         : strstr(path, "locks") ? 1
                                                                 : 2]);
    return true;
}

static void list_proc(struct linux_host *host, const char *path, id_list *ids)
{
    (void)host;
    fuzz_touch(path);
    array_push(ids, PID);
    array_push(ids, PID + 1);
}

static enum memory_status read_memory(struct target_memory *memory, uint64_t address, void *into,
                                      size_t size)
{
    struct cursor bytes = CONTAINER_OF(memory, struct fake, process.memory)->memory;
    cursor_bytes(&bytes, address - MEMORY_ADDRESS);
    const uint8_t *found = cursor_bytes(&bytes, size);
    if (found)
        memcpy(into, found, size);
    return found ? MEMORY_OK : MEMORY_UNREADABLE;
}

static uint32_t outer_tid(struct live_process *process, uint32_t inner)
{
    return inner == process->pid ? inner : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct live_operations operations = {.outer_tid = outer_tid};
    struct fake fake = {{{.now = now}, .read_proc = read_proc, .list_proc = list_proc},
                        {{.read = read_memory}, PID, .operations = &operations},
                        .memory = cursor_over(data, size)};
    for (size_t index = 0; index < COUNT_OF(fake.texts); index++)
        fake.texts[index] = cursor_string(&fake.memory);
    struct proc_syscall call;
    proc_parse_syscall(fake.texts[0], &call);
    struct loaded_module libc = {.module.path = "libc.so.6"};
    CLEANUP(mapping_tree_release) struct mapping_tree code = {0};
    mapping_tree_add(&code, (struct mapping){1, UINT32_MAX, .owner = &libc});
    for (uint8_t word_size = 4; word_size <= 8; word_size *= 2) {
        CLEANUP(native_locks_deinit) struct native_locks locks = {0};
        struct wait wait = {WAIT_LOCK, WAIT_UNFINISHED, .address = call.arguments[0]};
        fake.process.word_size = word_size;
        native_locks_find_owner(&locks, &fake.host, &fake.process, code, PID, &wait);
        assert(wait.owner_pid || !wait.owner_tid);
    }
    return 0;
}

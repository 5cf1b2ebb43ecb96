#include "runtime/thread_local.h"

#include "arch/thread_local_access.h"
#include "runtime/pages.h"

enum {
    WORD = 8,
    /* In glibc's tcbhead_t (sysdeps/x86_64/nptl/tls.h), and musl's struct pthread. */
    VECTOR_POINTER_OFFSET = WORD,
    TEB_BLOCKS_OFFSET = 0x58, /* ThreadLocalStoragePointer, in winternl.h's TEB */
    MAX_MODULE_ID = 1 << 16,
};

/* In struct pthread: glibc's nptl/descr.h, and src/internal/pthread_impl.h from musl 1.2.2. */
enum {
    GLIBC_KEY_BLOCKS_OFFSET = 0x510,
    GLIBC_KEYS_PER_BLOCK = 32, /* each has a sequence number, and then the value */
    MUSL_KEYS_OFFSET = 0x80,
    MAX_KEYS = 1024,
};

static bool uses_musl(struct live_process *process)
{
    /* On Debian the first is a link to the second. glibc's name has a version in it. */
    return live_find_first_library(process, (const char *[]){"ld-musl*", "libc.so", NULL});
}

static void add_hop(struct thread_variable *variable, uint64_t offset)
{
    variable->hops[variable->hop_count++] = (int64_t)offset;
}

/* `index` is the address of a module's id and an offset. */
static enum thread_local_search find_in_block(struct live_process *process, uint64_t index,
                                              struct thread_variable *variable)
{
    uint64_t module = live_peek_word(process, index);
    if (!module || module > MAX_MODULE_ID)
        return THREAD_LOCAL_NOT_LINKED;
    add_hop(variable, VECTOR_POINTER_OFFSET);
    /* glibc's dtv_t has a second word. */
    add_hop(variable, module * (uses_musl(process) ? WORD : 2 * WORD));
    variable->offset += (int32_t)live_peek_word(process, index + WORD);
    return THREAD_LOCAL_FOUND;
}

enum thread_local_search thread_local_find(struct live_process *process, uint64_t function,
                                           struct thread_variable *variable)
{
    CLEANUP(remote_code_deinit) struct remote_code code = remote_code_at(process, 0);
    struct thread_local_access access = thread_local_first_load(&code.code, function);
    *variable = (struct thread_variable){.offset = access.offset};
    if (access.model == THREAD_LOCAL_NONE)
        return THREAD_LOCAL_NOT_LOADED;
    if (access.model == THREAD_LOCAL_EXEC)
        return THREAD_LOCAL_FOUND;
    if (access.model == THREAD_LOCAL_DYNAMIC)
        return find_in_block(process, access.slot, variable);
    if (access.model == THREAD_LOCAL_INDEXED) {
        add_hop(variable, TEB_BLOCKS_OFFSET);
        add_hop(variable, live_peek(process, access.slot, sizeof(uint32_t)) * WORD);
        return THREAD_LOCAL_FOUND;
    }
    bool is_descriptor = access.model == THREAD_LOCAL_DESCRIPTOR;
    int64_t word = (int64_t)live_peek_word(process, access.slot + (is_descriptor ? WORD : 0));
    /* The argument of a descriptor is an offset, or for a binary that was loaded late an index. */
    if (is_descriptor && word > 0)
        return find_in_block(process, (uint64_t)word, variable);
    variable->offset += (int32_t)word;
    return word < 0 ? THREAD_LOCAL_FOUND : THREAD_LOCAL_NOT_LINKED;
}

bool thread_local_of_key(struct live_process *process, uint64_t key,
                         struct thread_variable *variable)
{
    *variable = (struct thread_variable){0};
    if (key >= MAX_KEYS)
        return false;
    bool is_musl = uses_musl(process);
    add_hop(variable, is_musl ? MUSL_KEYS_OFFSET
                              : GLIBC_KEY_BLOCKS_OFFSET + key / GLIBC_KEYS_PER_BLOCK * WORD);
    variable->offset = (int64_t)(is_musl ? key : key % GLIBC_KEYS_PER_BLOCK * 2 + 1) * WORD;
    return true;
}

void thread_local_load(struct copy_plan *plan, uint8_t a, const struct thread_variable *variable)
{
    plan_thread_pointer(plan, a);
    for (size_t hop = 0; hop < variable->hop_count; hop++)
        plan_load(plan, a, a, variable->hops[hop], WORD);
    plan_load(plan, a, a, variable->offset, WORD);
}

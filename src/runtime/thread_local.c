#include "runtime/thread_local.h"

#include "arch/thread_local_access.h"
#include "runtime/pages.h"

enum {
    WORD = 8,
    /* In glibc's tcbhead_t (sysdeps/x86_64/nptl/tls.h), and musl's struct pthread. */
    VECTOR_POINTER_OFFSET = WORD,
    MAX_MODULE_ID = 1 << 16,
};

/* `index` is the address of a module's id and an offset. */
static enum thread_local_search find_in_block(struct live_process *process, uint64_t index,
                                              struct thread_variable *variable)
{
    uint64_t module = live_peek_word(process, index);
    if (!module || module > MAX_MODULE_ID)
        return THREAD_LOCAL_NOT_LINKED;
    /* glibc's dtv_t has a second word. */
    AUTO_FREE char *musl = live_find_library(process, "ld-musl*");
    variable->vector_offset = module * (musl ? WORD : 2 * WORD);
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
    bool is_descriptor = access.model == THREAD_LOCAL_DESCRIPTOR;
    int64_t word = (int64_t)live_peek_word(process, access.slot + (is_descriptor ? WORD : 0));
    /* The argument of a descriptor is an offset, or for a binary that was loaded late an index. */
    if (is_descriptor && word > 0)
        return find_in_block(process, (uint64_t)word, variable);
    variable->offset += (int32_t)word;
    return word < 0 ? THREAD_LOCAL_FOUND : THREAD_LOCAL_NOT_LINKED;
}

void thread_local_load(struct copy_plan *plan, uint8_t a, const struct thread_variable *variable)
{
    plan_thread_pointer(plan, a);
    if (variable->vector_offset) {
        plan_load(plan, a, a, VECTOR_POINTER_OFFSET, WORD);
        plan_load(plan, a, a, (int64_t)variable->vector_offset, WORD);
    }
    plan_load(plan, a, a, variable->offset, WORD);
}

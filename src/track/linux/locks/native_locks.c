#include "track/linux/locks/native_locks.h"

#include "arch/linux/syscalls.h"
#include "base/glob.h"
#include "track/identity.h"

static bool is_libc(const struct mapping *mapping)
{
    const struct loaded_module *entry = mapping->owner;
    return glob_matches_any("libc.so* libc-2.* libpthread.so* libpthread-2.* ld-musl-* libc.musl-*",
                            module_name(&entry->module), false);
}

/* Other locks call the kernel from their own code, as Go's do, or through syscall(). A static
 * program has the library within itself. */
static bool is_made_by_libc(struct live_process *process, struct mapping_tree code,
                            const struct proc_syscall *call)
{
    struct syscall_origin origin =
        syscall_origin_of(&process->memory, call->address, call->stack_pointer, process->word_size);
    const struct mapping *caller = mapping_tree_find(code, origin.address);
    if (origin.is_generic || !caller)
        return false;
    if (is_libc(caller))
        return true;
    const struct module *module = &((const struct loaded_module *)caller->owner)->module;
    if (module->kind != MODULE_NATIVE || module->runtime)
        return false;
    for (const struct mapping *mapping = mapping_tree_find_from(code, 0); mapping;
         mapping = mapping_tree_find_from(code, mapping->end)) {
        if (is_libc(mapping))
            return false;
    }
    return true;
}

static void set_owner(struct wait *wait, struct lock_holder holder)
{
    wait->owner_pid = holder.pid;
    wait->owner_tid = holder.tid;
    wait->flags |= holder.has_exited ? WAIT_OWNER_EXITED : 0;
}

static bool read_call(struct linux_host *host, const struct live_process *process, uint32_t tid,
                      struct proc_syscall *call)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!proc_parse_syscall(lock_holder_read_proc(host, tid, "syscall", &text), call))
        return false;
    for (size_t index = 0; process->word_size == 4 && index < COUNT_OF(call->arguments); index++)
        call->arguments[index] &= UINT32_MAX;
    return true;
}

void native_locks_find_owner(struct native_locks *locks, struct linux_host *host,
                             struct live_process *process, struct mapping_tree code, uint32_t tid,
                             struct wait *wait)
{
    if (tid == process->pid && wait->flags & WAIT_UNFINISHED &&
        file_locks_blocks_others(&locks->files, host, process->pid))
        wait->flags |= WAIT_HOLDS_LOCK;
    struct proc_syscall call;
    if ((wait->kind != WAIT_LOCK && wait->kind != WAIT_CONDITION) ||
        !read_call(host, process, tid, &call))
        return;
    enum syscall_kind kind = syscall_kind_of(call.number, process->word_size);
    if (kind == SYSCALL_FILE_LOCK)
        set_owner(wait, file_locks_find_holder(&locks->files, host, process, tid, &call));
    /* A runtime may have put a lock of its own in the futex's place. */
    if ((kind != SYSCALL_FUTEX && kind != SYSCALL_RESTART) || wait->address != call.arguments[0] ||
        wait->object)
        return;
    struct pthread_lock lock =
        pthread_lock_read(process, &call, is_made_by_libc(process, code, &call));
    if (!lock.owner)
        return;
    wait->kind = WAIT_LOCK;
    wait->address = lock.word;
    set_owner(wait, owner_ids_find(&locks->ids, host, process, &lock));
}

void native_locks_deinit(struct native_locks *locks)
{
    file_locks_deinit(&locks->files);
}

#include "track/linux/locks/owner_ids.h"

#include <string.h>

#define MAX_SEARCH_AGE (200 * MILLISECOND)

enum {
    KTHREADD_PID = 2,
    MAX_SEARCHED_THREADS = 1 << 15,
};

struct thread_ids {
    uint32_t pid; /* 0 if there is no such thread */
    uint32_t inner_tid;
    bool is_nested; /* its PID namespace lies below ours */
    bool has_exited;
};

struct search {
    struct linux_host *host;
    uint64_t inode; /* of the shared memory that holds the lock */
    uint32_t inner_tid;
    struct buffer text;
};

/* The keys are those of Linux's fs/proc/array.c. */
static struct thread_ids read_ids(struct search *search, uint32_t tid)
{
    const char *status = lock_holder_read_proc(search->host, tid, "status", &search->text);
    struct thread_ids ids = {(uint32_t)proc_number_after(status, "\nTgid:"), tid,
                             .has_exited = strstr(status, "\nState:\tZ")};
    char *at = strstr(status, "\nNSpid:\t");
    if (!at)
        return ids;
    ids.inner_tid = (uint32_t)strtoul(at + strlen("\nNSpid:\t"), &at, 10);
    for (size_t depth = 0; *at == '\t' && depth < 32; depth++) { /* MAX_PID_NS_LEVEL */
        ids.inner_tid = (uint32_t)strtoul(at + 1, &at, 10);
        ids.is_nested = true;
    }
    return ids;
}

/* The inode that is mapped at the address, or with 0 that of the search if it is mapped at all. */
static uint64_t mapped_inode(struct search *search, uint32_t id, uint64_t address)
{
    char *maps = lock_holder_read_proc(search->host, id, "maps", &search->text);
    struct mapping_event mapping;
    for (bool is_executable; proc_next_mapping(&maps, &mapping, &is_executable);) {
        if (address ? mapping.start <= address && address < mapping.end
                    : mapping.inode == search->inode)
            return mapping.inode;
    }
    return 0;
}

static struct lock_holder try_thread(struct search *search, uint32_t tid)
{
    struct thread_ids ids = tid ? read_ids(search, tid) : (struct thread_ids){0};
    if (!ids.pid || ids.inner_tid != search->inner_tid ||
        (ids.has_exited ? ids.is_nested : !mapped_inode(search, tid, 0)))
        return (struct lock_holder){0};
    return (struct lock_holder){ids.pid, tid, ids.has_exited};
}

/* `*is_sure` is cleared if it may have been missed. */
static struct lock_holder search_containers(struct search *search, bool *is_sure)
{
    struct linux_host *host = search->host;
    AUTO_ARRAY id_list pids = {0};
    AUTO_ARRAY id_list tids = {0};
    host->list_proc(host, "/proc", &pids);
    array_each (pid, &pids) {
        if (!read_ids(search, *pid).is_nested)
            continue;
        if (mapped_inode(search, *pid, 0))
            host->list_proc(host, proc_path(*pid, "task").text, &tids);
        *is_sure &= search->text.size || read_ids(search, *pid).has_exited;
    }
    struct lock_holder found = {0};
    *is_sure &= tids.count <= MAX_SEARCHED_THREADS;
    for (size_t index = 0; index < MIN(tids.count, MAX_SEARCHED_THREADS); index++) {
        struct lock_holder holder = try_thread(search, tids.items[index]);
        if (holder.pid && found.pid) {
            *is_sure = false;
            return (struct lock_holder){0};
        }
        found = holder.pid ? holder : found;
    }
    return found;
}

/* Only the machine's own PID namespace shows every thread, and it alone has the kernel's. */
static bool sees_all_threads(struct search *search)
{
    const char *status = lock_holder_read_proc(search->host, KTHREADD_PID, "status", &search->text);
    return strncmp(status, "Name:\tkthreadd\n", strlen("Name:\tkthreadd\n")) == 0;
}

static struct lock_holder find_sharer(struct owner_ids *ids, struct search *search, uint32_t waiter)
{
    uint32_t tid = search->inner_tid;
    struct lock_holder holder = try_thread(search, tid);
    holder = holder.pid ? holder : try_thread(search, ids->last_found);
    bool is_sure = true;
    if (!holder.pid && !ids->last_found && ids->inode == search->inode && ids->inner_tid == tid &&
        host_now(&search->host->host) - ids->ended_at < MAX_SEARCH_AGE) {
        is_sure = ids->was_sure;
    } else if (!holder.pid) {
        holder = search_containers(search, &is_sure);
        *ids = (struct owner_ids){search->inode, tid, holder.tid, is_sure,
                                  host_now(&search->host->host)};
    }
    if (holder.pid || !is_sure || !sees_all_threads(search))
        return holder;
    if (read_ids(search, waiter).is_nested)
        return (struct lock_holder){waiter, 0, true};
    return read_ids(search, tid).pid ? holder : (struct lock_holder){tid, tid, true};
}

struct lock_holder owner_ids_find(struct owner_ids *ids, struct linux_host *host,
                                  struct live_process *waiter, const struct pthread_lock *lock)
{
    struct search search = {host, .inner_tid = lock->owner};
    struct lock_holder holder = {waiter->pid, .tid = live_outer_tid(waiter, lock->owner)};
    if (holder.tid)
        return holder;
    search.inode = lock->is_shared ? mapped_inode(&search, waiter->pid, lock->word) : 0;
    if (search.inode)
        holder = find_sharer(ids, &search, waiter->pid);
    else if (lock->is_shared)
        holder.pid = 0;
    else
        holder = (struct lock_holder){
            waiter->pid, read_ids(&search, waiter->pid).is_nested ? 0 : lock->owner, true};
    buffer_deinit(&search.text);
    return holder;
}

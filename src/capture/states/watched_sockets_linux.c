#include "capture/states/watched_sockets_linux.h"

#include <poll.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "arch/linux/syscalls.h"
#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/proc.h"
#include "process/linux/remote_memory.h"

#define RETRY_PAUSE MILLISECOND

enum {
    MAX_TRIES = 3, /* to find a thread blocked */
    MAX_DESCRIPTORS = 1 << 16,
    /* The kernel holds an epoll set's lock while it lists the members, which stalls its users. */
    MAX_SOCKETS_IN_USE = 2048,
    FUTEX_TIMEOUT_ARGUMENT = 3,
    EPOLL_PASSES = 2, /* one set may be inside another */
};

/* The keys of `owned` other than inodes. */
enum {
    BY_INODE,
    BY_DESCRIPTOR, /* its socket's inode */
    EPOLL_SET,
    HAS_RING,
};

/* Beside inodes, `watched` has epoll sets BY_DESCRIPTOR. */
static void watch(struct watched_sockets *self, uint64_t fd)
{
    uint64_t inode = map_get(&self->owned, fd, BY_DESCRIPTOR);
    if (inode)
        map_put(&self->watched, inode, BY_INODE, true);
    else if (map_get(&self->owned, fd, EPOLL_SET))
        map_put(&self->watched, fd, BY_DESCRIPTOR, true);
}

void watched_sockets_find_owned(struct watched_sockets *sockets, uint32_t pid)
{
    static const char prefix[] = "socket:[";
    AUTO_ARRAY id_list descriptors = {0};
    array_push(&descriptors, 0);
    proc_list_descriptors(pid, &descriptors);
    for (size_t index = 0; index < descriptors.count && descriptors.count < MAX_DESCRIPTORS;
         index++) {
        uint32_t fd = descriptors.items[index];
        char name[32], link[64] = "";
        snprintf(name, sizeof(name), "fd/%u", fd);
        if (readlink(proc_path(pid, name).text, link, sizeof(link) - 1) < 0)
            continue;
        uint64_t inode =
            strncmp(link, prefix, strlen(prefix)) ? 0 : strtoull(link + strlen(prefix), NULL, 10);
        if (inode) {
            sockets->socket_count++;
            map_put(&sockets->owned, inode, BY_INODE, true);
            map_put(&sockets->owned, fd, BY_DESCRIPTOR, inode);
        } else if (strcmp(link, "anon_inode:[eventpoll]") == 0) {
            map_put(&sockets->owned, fd, EPOLL_SET, true);
        } else if (strcmp(link, "anon_inode:[io_uring]") == 0) {
            map_put(&sockets->owned, 0, HAS_RING, true);
        }
    }
}

static bool watch_polled(struct watched_sockets *self, uint32_t tid, const uint64_t *arguments)
{
    size_t count = (uint32_t)arguments[1];
    if (!count || count > MAX_DESCRIPTORS)
        return !count;
    AUTO_FREE struct pollfd *polled = heap_allocate(count, sizeof(*polled));
    size_t size = count * sizeof(*polled);
    if (remote_memory_copy(tid, arguments[0], polled, size) != (ssize_t)size)
        return false;
    for (size_t index = 0; index < count; index++) {
        if (polled[index].events & (POLLIN | POLLRDNORM))
            watch(self, (uint32_t)polled[index].fd);
    }
    return true;
}

static bool watch_selected(struct watched_sockets *self, uint32_t tid, const uint64_t *arguments)
{
    uint8_t bits[MAX_DESCRIPTORS / 8] = {0};
    size_t count = arguments[1] ? MIN((uint32_t)arguments[0], (uint32_t)MAX_DESCRIPTORS) : 0;
    size_t size = (count + 7) / 8;
    if (size && remote_memory_copy(tid, arguments[1], bits, size) != (ssize_t)size)
        return false;
    for (size_t fd = 0; fd < count; fd++) {
        if (bits[fd / 8] >> fd % 8 & 1)
            watch(self, fd);
    }
    return true;
}

static bool read_call(uint32_t tid, struct proc_syscall *call)
{
    char text[256];
    for (unsigned tries = 0; tries < MAX_TRIES; tries++) {
        if (tries)
            os_sleep(RETRY_PAUSE);
        *call = (struct proc_syscall){.number = -1};
        if (!proc_read_start(tid, "syscall", text, sizeof(text)) || proc_parse_syscall(text, call))
            return true;
    }
    return false;
}

bool watched_sockets_add_thread(struct watched_sockets *sockets, struct blocked_thread thread,
                                const struct proc_syscall *call)
{
    uint64_t first = (uint32_t)call->arguments[0];
    bool is_known = true;
    switch (syscall_kind_of(call->number, call->stack_pointer > UINT32_MAX ? 8 : 4)) {
    case SYSCALL_READ:
    case SYSCALL_ACCEPT:
    case SYSCALL_FILE:
    case SYSCALL_SPLICE:
        watch(sockets, first);
        /* On a socket it may be accepting, or waiting for a client of its own. */
        thread.may_hang = !map_get(&sockets->owned, first, BY_DESCRIPTOR);
        break;
    case SYSCALL_POLL:
        is_known = watch_polled(sockets, thread.tid, call->arguments);
        break;
    case SYSCALL_SELECT:
        is_known = watch_selected(sockets, thread.tid, call->arguments);
        break;
    case SYSCALL_EVENTS:
        if (map_get(&sockets->owned, first, EPOLL_SET))
            watch(sockets, first);
        break;
    case SYSCALL_SOCKETCALL:
    case SYSCALL_RESTART: /* it may be a poll */
        return false;
    case SYSCALL_FUTEX:
        thread.may_hang = !call->arguments[FUTEX_TIMEOUT_ARGUMENT];
        break;
    case SYSCALL_FILE_LOCK:
    case SYSCALL_SEMAPHORE:
    case SYSCALL_PATH:
    case SYSCALL_DISK:
        thread.may_hang = true;
        break;
    case SYSCALL_OTHER:
    case SYSCALL_CLOSE:
    case SYSCALL_SLEEP:
    case SYSCALL_CHILD:
    case SYSCALL_QUEUE:
        break;
    }
    array_push(&sockets->threads, thread);
    return is_known;
}

/* The format is that of ep_show_fdinfo in fs/eventpoll.c. */
static bool watch_members(struct watched_sockets *self, uint32_t pid, uint32_t set)
{
    char name[32];
    snprintf(name, sizeof(name), "fdinfo/%u", set);
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    if (descriptor_read_file(proc_path(pid, name).text, &contents))
        return false;
    for (char *rest = buffer_string(&contents), *line; (line = strsep(&rest, "\n"));) {
        const char *events = strstr(line, " events:");
        if (strncmp(line, "tfd:", strlen("tfd:")) == 0 && events &&
            strtoul(events + strlen(" events:"), NULL, 16) & (EPOLLIN | EPOLLRDNORM))
            watch(self, strtoul(line + strlen("tfd:"), NULL, 10));
    }
    return true;
}

bool watched_sockets_find_watched(struct watched_sockets *sockets, uint32_t pid,
                                  struct last_run_clocks *clocks, uint64_t quiet_since,
                                  uint64_t deadline)
{
    if (map_get(&sockets->owned, 0, HAS_RING))
        return false;
    AUTO_ARRAY id_list tids = {0};
    proc_list_threads(pid, &tids);
    array_each (tid, &tids) {
        struct blocked_thread thread = {*tid, proc_blocked_switches(*tid),
                                        .ran_at = last_run_time(clocks, *tid)};
        struct proc_syscall call;
        if (os_monotonic_time() > deadline || !read_call(*tid, &call) ||
            !watched_sockets_add_thread(sockets, thread, &call))
            return false;
    }
    bool is_quiet = true, may_hang = false;
    array_each (thread, &sockets->threads) {
        is_quiet &= thread->ran_at <= quiet_since;
        may_hang |= thread->may_hang && thread->ran_at <= quiet_since;
    }
    if (!may_hang)
        return false;
    bool would_stall = !is_quiet && sockets->socket_count > MAX_SOCKETS_IN_USE;
    for (unsigned pass = 0; pass < (is_quiet ? EPOLL_PASSES : 1); pass++) {
        map_each (entry, &sockets->owned) {
            if (entry->second == EPOLL_SET &&
                (!is_quiet || map_get(&sockets->watched, entry->first, BY_DESCRIPTOR)) &&
                (would_stall || os_monotonic_time() > deadline ||
                 !watch_members(sockets, pid, (uint32_t)entry->first)))
                return false;
        }
    }
    return true;
}

void watched_sockets_deinit(struct watched_sockets *sockets)
{
    array_deinit(&sockets->threads);
    map_deinit(&sockets->owned);
    map_deinit(&sockets->watched);
}

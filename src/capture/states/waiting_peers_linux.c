#include "capture/states/waiting_peers.h"

#include <stdio.h>

#include "capture/states/tcp_connections_linux.h"
#include "capture/states/watched_sockets_linux.h"
#include "os/os.h"
#include "process/linux/proc.h"

/* A client that has waited less, or a thread that has, is only being served. */
#define MIN_WAIT SECOND
/* A thread took a request if it last ran within this time after the request came. */
#define MAX_HANDLING_TIME (250 * MILLISECOND)
#define CLOCK_ERROR (20 * MILLISECOND) /* TCP counts in the kernel's ticks */
#define MAX_PROCESS_TIME SECOND
#define MAX_TOTAL_TIME (300 * MILLISECOND) /* after which no further process is looked at */

enum {
    MAX_REQUESTS = 4096,
};

struct waiting_peers {
    struct map namespaces; /* tcp_connections */
    struct map processes;  /* that have been looked at */
    struct map threads;    /* the switches of those that a client waits for */
    struct last_run_clocks clocks;
    uint64_t spent;
};

typedef ARRAY(uint64_t) arrivals;

struct waiting_peers *waiting_peers_create(void)
{
    return heap_allocate(1, sizeof(struct waiting_peers));
}

void waiting_peers_destroy(struct waiting_peers *peers)
{
    if (!peers)
        return;
    map_each (entry, &peers->namespaces) {
        array_deinit((tcp_connections *)entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&peers->namespaces);
    map_deinit(&peers->processes);
    map_deinit(&peers->threads);
    last_run_clocks_deinit(&peers->clocks);
    free(peers);
}

static const tcp_connections *connections_of(struct waiting_peers *self, uint32_t pid,
                                             uint64_t before)
{
    uint64_t namespace = tcp_connections_namespace(pid);
    tcp_connections *connections = map_get_pointer(&self->namespaces, namespace, 0);
    if (connections)
        return connections;
    connections = heap_allocate(1, sizeof(*connections));
    if (namespace)
        *connections = tcp_connections_unanswered(pid, before);
    map_put_pointer(&self->namespaces, namespace, 0, connections);
    return connections;
}

static bool ran_after(const struct blocked_thread *thread, uint64_t arrival, uint64_t within)
{
    return thread->may_hang && thread->ran_at <= arrival + within &&
           thread->ran_at + CLOCK_ERROR >= arrival;
}

static void mark(struct waiting_peers *self, const struct blocked_thread *thread)
{
    if (thread->switches && thread->ran_at <= os_monotonic_time() - MIN_WAIT)
        map_put(&self->threads, thread->tid, 0, thread->switches);
}

/* If more threads ran at about that time than requests came, some had other work, and there is no
 * telling which. */
static void match_request(struct waiting_peers *self, const struct watched_sockets *sockets,
                          const arrivals *requests, uint64_t arrival)
{
    size_t request_count = 0, thread_count = 0;
    array_each (other, requests)
        request_count += *other + MAX_HANDLING_TIME >= arrival && *other <= arrival + MIN_WAIT;
    array_each (thread, &sockets->threads)
        thread_count += ran_after(thread, arrival, MIN_WAIT);
    array_each (thread, &sockets->threads) {
        if (thread_count <= request_count && ran_after(thread, arrival, MAX_HANDLING_TIME))
            mark(self, thread);
    }
}

/* A parent may hold a listener only for its workers. */
static bool has_children(uint32_t pid)
{
    char name[48], text[16];
    snprintf(name, sizeof(name), "task/%u/children", pid);
    return proc_read_start(pid, name, text, sizeof(text));
}

static void look_at(struct waiting_peers *self, uint32_t pid)
{
    uint64_t before = os_monotonic_time() - MIN_WAIT;
    uint64_t deadline = os_monotonic_time() + MAX_PROCESS_TIME;
    const tcp_connections *connections = connections_of(self, pid, before);
    if (!connections->count)
        return;
    CLEANUP(watched_sockets_deinit) struct watched_sockets sockets = {0};
    watched_sockets_find_owned(&sockets, pid);
    bool has_any = false;
    array_each (connection, connections)
        has_any |= map_get(&sockets.owned, connection->inode ?: connection->listener, 0) != 0;
    if (!has_any || !watched_sockets_find_watched(&sockets, pid, &self->clocks, before, deadline))
        return;

    AUTO_ARRAY arrivals requests = {0};
    bool has_unread = false;
    array_each (connection, connections) {
        uint64_t inode = connection->inode ?: connection->listener;
        if (!map_get(&sockets.owned, inode, 0) || map_get(&sockets.watched, inode, 0))
            continue;
        has_unread |= connection->is_unread;
        if (!connection->is_unread && requests.count < MAX_REQUESTS)
            array_push(&requests, connection->since);
    }
    for (size_t index = 0; index < requests.count && os_monotonic_time() < deadline; index++)
        match_request(self, &sockets, &requests, requests.items[index]);
    /* Only with one thread is it known which should have taken what nobody has read. */
    if (sockets.threads.count == 1 && sockets.threads.items[0].may_hang && has_unread &&
        !has_children(pid))
        mark(self, &sockets.threads.items[0]);
}

bool waiting_peers_wait_for(struct waiting_peers *peers, uint32_t pid, uint32_t tid)
{
    if (!map_get(&peers->processes, pid, 0) && peers->spent < MAX_TOTAL_TIME) {
        uint64_t began = os_monotonic_time();
        map_put(&peers->processes, pid, 0, true);
        look_at(peers, pid);
        peers->spent += os_monotonic_time() - began;
    }
    uint64_t switches = map_get(&peers->threads, tid, 0);
    return switches && switches == proc_blocked_switches(tid);
}

#include "capture/states/tcp_connections_linux.h"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/map.h"
#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/proc.h"

#define MAX_LISTING_TIME (200 * MILLISECOND)

enum {
    /* From include/net/tcp_states.h. */
    STATE_ESTABLISHED = 1,
    STATE_LISTEN = 10,
    REPLY_SIZE = 32 << 10,
};

struct listing {
    int namespace;
    int socket;
    uint64_t before;
    uint64_t deadline;
    struct map listeners; /* inodes, by port */
    tcp_connections found;
};

uint64_t tcp_connections_namespace(uint32_t pid)
{
    struct stat status;
    return stat(proc_path(pid, "ns/net").text, &status) == 0 ? status.st_ino : 0;
}

static int open_socket(void)
{
    return socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
}

/* A socket stays in the namespace in which it was made. */
static void *open_socket_inside(void *argument)
{
    struct listing *self = argument;
    self->socket = setns(self->namespace, CLONE_NEWNET) == 0 ? open_socket() : -1;
    return NULL;
}

static void add_connection(struct listing *self, const struct inet_diag_msg *socket,
                           const struct tcp_info *info)
{
    uint64_t listener = map_get(&self->listeners, socket->id.idiag_sport, 0);
    bool is_unread = !socket->idiag_inode || socket->idiag_rqueue;
    bool is_unanswered =
        info->tcpi_bytes_received &&
        (!info->tcpi_data_segs_out || info->tcpi_last_data_recv < info->tcpi_last_data_sent);
    uint64_t now = os_monotonic_time();
    uint64_t since = now - MIN(now, info->tcpi_last_data_recv * MILLISECOND);
    if (listener && (is_unread || is_unanswered) && since < self->before)
        array_push(&self->found,
                   (struct tcp_connection){socket->idiag_inode, listener, since, is_unread});
}

static void add_socket(struct listing *self, const struct nlmsghdr *header)
{
    const struct inet_diag_msg *socket = NLMSG_DATA(header);
    if (header->nlmsg_len < NLMSG_LENGTH(sizeof(*socket)))
        return;
    if (socket->idiag_state == STATE_LISTEN) {
        if (socket->idiag_inode)
            map_put(&self->listeners, socket->id.idiag_sport, 0, socket->idiag_inode);
        return;
    }
    int left = (int)(header->nlmsg_len - NLMSG_LENGTH(sizeof(*socket)));
    for (const struct rtattr *attribute = (const void *)(socket + 1); RTA_OK(attribute, left);
         attribute = RTA_NEXT(attribute, left)) {
        struct tcp_info info = {0};
        if (attribute->rta_type != INET_DIAG_INFO ||
            RTA_PAYLOAD(attribute) < offsetof(struct tcp_info, tcpi_delivery_rate))
            continue;
        memcpy(&info, RTA_DATA(attribute), MIN(RTA_PAYLOAD(attribute), sizeof(info)));
        add_connection(self, socket, &info);
    }
}

/* False if the socket may have more of the answer. */
static bool list_sockets(struct listing *self, uint8_t family, unsigned state)
{
    struct {
        struct nlmsghdr header;
        struct inet_diag_req_v2 body;
    } request = {{sizeof(request), SOCK_DIAG_BY_FAMILY, .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
                 {family, IPPROTO_TCP, 1 << (INET_DIAG_INFO - 1), .idiag_states = 1U << state}};
    if (send(self->socket, &request, sizeof(request), 0) < 0)
        return false;
    AUTO_FREE struct nlmsghdr *reply = heap_allocate(1, REPLY_SIZE);
    while (os_monotonic_time() < self->deadline) {
        ssize_t left = recv(self->socket, reply, REPLY_SIZE, MSG_DONTWAIT);
        if (left <= 0)
            return false;
        for (struct nlmsghdr *header = reply; NLMSG_OK(header, left);
             header = NLMSG_NEXT(header, left)) {
            if (header->nlmsg_type == NLMSG_DONE || header->nlmsg_type == NLMSG_ERROR)
                return true;
            add_socket(self, header);
        }
    }
    return false;
}

tcp_connections tcp_connections_unanswered(uint32_t pid, uint64_t before)
{
    struct listing self = {
        .socket = -1, before, .deadline = os_monotonic_time() + MAX_LISTING_TIME};
    pthread_t thread;
    if (tcp_connections_namespace(pid) == tcp_connections_namespace((uint32_t)getpid())) {
        self.socket = open_socket();
    } else if ((self.namespace = open(proc_path(pid, "ns/net").text, O_RDONLY | O_CLOEXEC)) >= 0) {
        if (pthread_create(&thread, NULL, open_socket_inside, &self) == 0)
            pthread_join(thread, NULL);
        close(self.namespace);
    }
    if (self.socket >= 0 && list_sockets(&self, AF_INET, STATE_LISTEN) &&
        list_sockets(&self, AF_INET6, STATE_LISTEN) && self.listeners.count &&
        list_sockets(&self, AF_INET, STATE_ESTABLISHED))
        list_sockets(&self, AF_INET6, STATE_ESTABLISHED);
    descriptor_close_pointer(&self.socket);
    map_deinit(&self.listeners);
    return self.found;
}

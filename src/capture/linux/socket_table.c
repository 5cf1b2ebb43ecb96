#include "capture/linux/socket_table.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "os/linux/descriptor.h"
#include "os/os.h"
#include "process/linux/proc.h"

/* Reading may run this far ahead of its share of the time, as for all the sockets at an attach. */
#define MAX_DEBT SECOND

enum {
    COST_RATIO = 20,
    MAX_SOCKETS = 1 << 18, /* closed ones pile up, so past this we start again */
    /* __SO_ACCEPTCON in include/uapi/linux/net.h. */
    ACCEPTS_CONNECTIONS = 1 << 16,
};

/* The columns, as tcp4_seq_show in net/ipv4/tcp_ipv4.c and unix_seq_show in net/unix/af_unix.c
 * print them. */
enum {
    INET_OWN = 1,
    INET_PEER = 2,
    INET_STATE = 3,
    INET_INODE = 9,
    INET_COUNT
};
enum {
    UNIX_FLAGS = 3,
    UNIX_TYPE = 4,
    UNIX_INODE = 6,
    UNIX_COUNT
};

struct known_socket {
    uint16_t family;
    uint8_t state;
    bool is_accepted;
    uint16_t own_port;
    uint16_t peer_port;
    uint32_t peer[4];
    const char *path;
};

/* Leaves `*line` at the rest, or NULL. */
static bool split(char **line, char **fields, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (!*line)
            return false;
        *line += strspn(*line, " ");
        fields[index] = strsep(line, " ");
    }
    return true;
}

static uint16_t port_of(const char *address)
{
    const char *colon = strchr(address, ':');
    return colon ? (uint16_t)strtoul(colon + 1, NULL, 16) : 0;
}

/* These give the inode, or 0. */
static uint64_t parse_internet(char *line, struct known_socket *socket)
{
    char *fields[INET_COUNT];
    if (!split(&line, fields, INET_COUNT))
        return 0;
    size_t words = strcspn(fields[INET_PEER], ":") / 8;
    for (size_t index = 0; index < MIN(words, COUNT_OF(socket->peer)); index++) {
        char digits[9] = "";
        memcpy(digits, fields[INET_PEER] + 8 * index, 8);
        socket->peer[index] = (uint32_t)strtoul(digits, NULL, 16);
    }
    socket->own_port = port_of(fields[INET_OWN]);
    socket->peer_port = port_of(fields[INET_PEER]);
    socket->state = (uint8_t)strtoul(fields[INET_STATE], NULL, 16);
    return strtoull(fields[INET_INODE], NULL, 10);
}

static uint64_t parse_unix(char *line, struct known_socket *socket)
{
    char *fields[UNIX_COUNT];
    if (!split(&line, fields, UNIX_COUNT))
        return 0;
    socket->state = strtoul(fields[UNIX_FLAGS], NULL, 16) & ACCEPTS_CONNECTIONS ? TCP_LISTEN : 0;
    socket->path = line;
    /* An accepted socket has its listener's name. */
    socket->is_accepted = !socket->state && line &&
                          strtoul(fields[UNIX_TYPE], NULL, 16) != SOCK_DGRAM &&
                          !(line[0] == '@' && strlen(line) == RECORD_AUTOBOUND_SIZE);
    return strtoull(fields[UNIX_INODE], NULL, 10);
}

static void keep(struct socket_table *table, uint64_t inode, struct known_socket socket)
{
    if (map_get_pointer(&table->sockets, inode, 0))
        return;
    if (socket.path)
        socket.path = arena_copy(&table->storage, socket.path, strlen(socket.path));
    map_put_pointer(&table->sockets, inode, 0,
                    arena_copy(&table->storage, &socket, sizeof(socket)));
}

static void read_list(struct socket_table *table, uint32_t tid, const char *name, uint16_t family)
{
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    CLEANUP(map_deinit) struct map listening = {0}; /* ports; such sockets are listed first */
    descriptor_read_file(proc_path(tid, name).text, &contents);
    for (char *rest = buffer_string(&contents), *line; (line = strsep(&rest, "\n"));) {
        struct known_socket socket = {.family = family};
        uint64_t inode =
            family == AF_UNIX ? parse_unix(line, &socket) : parse_internet(line, &socket);
        if (socket.state == TCP_LISTEN)
            map_put(&listening, socket.own_port, 0, true);
        else if (family != AF_UNIX)
            socket.is_accepted = map_get(&listening, socket.own_port, 0);
        if (inode)
            keep(table, inode, socket);
    }
}

static void reread_lists(struct socket_table *table, uint32_t tid, uint64_t inode)
{
    static const struct {
        const char *name;
        uint16_t family;
    } lists[] = {{"net/unix", AF_UNIX},
                 {"net/tcp", AF_INET},
                 {"net/tcp6", AF_INET6},
                 {"net/udp", AF_INET},
                 {"net/udp6", AF_INET6}};
    uint64_t began = os_monotonic_time();
    if (began + MAX_DEBT < table->next_reading)
        return;
    uint64_t cpu_time = os_thread_cpu_time();
    if (table->sockets.count > MAX_SOCKETS)
        socket_table_deinit(table);
    for (size_t index = 0; index < COUNT_OF(lists) && !map_get_pointer(&table->sockets, inode, 0);
         index++)
        read_list(table, tid, lists[index].name, lists[index].family);
    /* A socket of another family is in no list. An empty entry keeps it from causing more reads. */
    keep(table, inode, (struct known_socket){0});
    table->next_reading =
        MAX(began, table->next_reading) + (os_thread_cpu_time() - cpu_time) * COST_RATIO;
}

void socket_table_describe(struct socket_table *table, uint32_t tid, struct record_file *file)
{
    if (!map_get_pointer(&table->sockets, file->inode, 0))
        reread_lists(table, tid, file->inode);
    const struct known_socket *socket = map_get_pointer(&table->sockets, file->inode, 0);
    if (!socket)
        return;
    file->family = socket->family;
    file->socket_state = socket->state;
    file->is_accepted = socket->is_accepted;
    file->own_port = socket->own_port;
    file->peer_port = htons(socket->peer_port);
    memcpy(file->peer, socket->peer, sizeof(socket->peer));
    if (socket->path) {
        file->path_size = (uint32_t)strnlen(socket->path, sizeof(file->path));
        memcpy(file->path, socket->path, file->path_size);
    }
}

void socket_table_deinit(struct socket_table *table)
{
    map_deinit(&table->sockets);
    arena_deinit(&table->storage);
}

#include "capture/linux/file_names.h"

#include <arpa/inet.h>
#include <libgen.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <sys/un.h>

enum {
    /* The start of the default net.ipv4.ip_local_port_range. */
    FIRST_CLIENT_PORT = 32768,
};

/* A file system without a device is named by its type. */
static const char *device_name(struct file_names *names, const struct record_file *file)
{
    char *name = map_get_pointer(&names->devices, file->device, 0);
    if (name)
        return name;
    AUTO_FREE char *link = heap_format("/sys/dev/block/%u:%u", file->device >> RECORD_MINOR_BITS,
                                       file->device & ((1U << RECORD_MINOR_BITS) - 1));
    AUTO_FREE char *folder = realpath(link, NULL);
    name = folder ? heap_string(basename(folder))
                  : heap_format("%.*s", RECORD_NAME_SIZE, file->system);
    map_put_pointer(&names->devices, file->device, 0, name);
    return name;
}

static void format_path(struct buffer *name, const struct record_file *file)
{
    size_t end = MIN(file->path_size, sizeof(file->path));
    bool has_folders = end && strnlen(file->path, end) + 1 < end;
    if (!file->reaches_root && !has_folders) {
        if (S_ISFIFO(file->mode))
            buffer_format(name, "pipe:[%llu]", file->inode);
        else
            buffer_append(name, file->path, strnlen(file->path, end));
        return;
    }
    buffer_append_text(name, !file->reaches_root ? "..." : end ? "" : "/");
    while (end) {
        const char *gap = memrchr(file->path, 0, end - 1);
        size_t start = gap ? (size_t)(gap - file->path) + 1 : 0;
        buffer_format(name, "/%.*s", (int)(end - 1 - start), file->path + start);
        end = start;
    }
}

static void format_internet_peer(struct buffer *name, const struct record_file *file)
{
    struct in6_addr address;
    memcpy(&address, file->peer, sizeof(address));
    bool is_mapped = file->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
    bool is_long = file->family == AF_INET6 && !is_mapped;
    char text[INET6_ADDRSTRLEN] = "";
    inet_ntop(is_long ? AF_INET6 : AF_INET, file->peer + (is_mapped ? 12 : 0), text, sizeof(text));
    if (file->peer_port)
        buffer_format(name, is_long ? "[%s]:%u" : "%s:%u", text, ntohs(file->peer_port));
    else
        buffer_format(name, "*:%u", file->own_port);
}

static void format_socket(struct buffer *name, const struct record_file *file)
{
    int size = (int)MIN(file->path_size, sizeof(((struct sockaddr_un *)NULL)->sun_path));
    if (file->family == AF_INET || file->family == AF_INET6)
        format_internet_peer(name, file);
    else if (file->family != AF_UNIX || !size)
        buffer_format(name, "socket:[%llu]", file->inode);
    else if (file->path[0])
        buffer_format(name, "unix:%.*s", size, file->path);
    else
        buffer_format(name, "unix:@%.*s", size - 1, file->path + 1);
}

struct wait_file file_names_format(struct file_names *names, const struct record_file *file)
{
    struct wait_file formatted = {.mode = file->mode};
    names->name.size = 0;
    if (S_ISSOCK(file->mode)) {
        format_socket(&names->name, file);
        formatted.is_accepted = file->is_accepted;
        /* A datagram socket without a peer counts as listening, unless its port is ephemeral. */
        formatted.is_listening =
            file->socket_state == TCP_LISTEN ||
            (buffer_string(&names->name)[0] == '*' && file->own_port < FIRST_CLIENT_PORT);
    } else {
        format_path(&names->name, file);
        formatted.device = device_name(names, file);
    }
    formatted.name = buffer_string(&names->name);
    return formatted;
}

void file_names_deinit(struct file_names *names)
{
    buffer_deinit(&names->name);
    map_each (entry, &names->devices)
        free(entry->pointer);
    map_deinit(&names->devices);
}

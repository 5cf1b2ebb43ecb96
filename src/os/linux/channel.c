/* The path is a Unix socket. Its mode keeps others out, and the caller's id is checked as well. */
#include "os/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "os/linux/account.h"
#include "os/linux/descriptor.h"
#include "os/os.h"

#define REQUEST_TIMEOUT (5 * SECOND) /* a silent caller blocks the others */

enum {
    BACKLOG = 64,
};

struct channel {
    int folder;
    char *name; /* NULL until the socket is there */
    int listener;
    int caller;
    uint64_t called_at;
};

/* sun_path holds only 107 bytes, so the address names the folder through a descriptor. */
static struct error *locate(const char *path, int *folder, struct sockaddr_un *address)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    AUTO_FREE char *above = heap_format("%.*s.", (int)(name - path), path);
    *folder = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*folder < 0)
        return error_system(errno, "opening its folder");
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int size = snprintf(address->sun_path, sizeof(address->sun_path), "/proc/self/fd/%d/%s",
                        *folder, name);
    return (size_t)size < sizeof(address->sun_path) ? NULL
                                                    : error_system(ENAMETOOLONG, "naming a socket");
}

static struct error *start_listening(struct channel *self, const char *path)
{
    struct sockaddr_un address;
    TRY(locate(path, &self->folder, &address));
    self->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* The file takes the mode that the socket has by then. */
    if (self->listener < 0 || fchmod(self->listener, 0600) != 0 ||
        bind(self->listener, (struct sockaddr *)&address, sizeof(address)) != 0)
        return error_system(errno == EADDRINUSE ? EEXIST : errno, "creating a socket");
    self->name = heap_string(strrchr(address.sun_path, '/') + 1);
    AUTO_CLOSE int file = openat(self->folder, self->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fstat(file, &status) == 0 && S_ISSOCK(status.st_mode))
        account_give_to_invoker(file);
    return listen(self->listener, BACKLOG) == 0 ? NULL : error_system(errno, "listening");
}

struct error *channel_open(const char *path, struct channel **channel)
{
    struct channel *self = heap_allocate(1, sizeof(*self));
    *self = (struct channel){.folder = -1, .listener = -1, .caller = -1};
    struct error *error = start_listening(self, path);
    if (error)
        channel_close(self);
    else
        *channel = self;
    return error;
}

static void disconnect(struct channel *self)
{
    descriptor_close_pointer(&self->caller);
    self->caller = -1;
}

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    if (channel->name)
        unlinkat(channel->folder, channel->name, 0);
    descriptor_close_pointer(&channel->listener);
    descriptor_close_pointer(&channel->folder);
    disconnect(channel);
    free(channel->name);
    free(channel);
}

static bool is_trusted(int caller)
{
    struct ucred peer;
    socklen_t size = sizeof(peer);
    return getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           account_is_trusted(peer.uid);
}

bool channel_take(struct channel *channel, uint8_t *request)
{
    if (channel->caller < 0) {
        channel->caller = accept4(channel->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (channel->caller < 0)
            return false;
        channel->called_at = os_monotonic_time();
    }
    if (is_trusted(channel->caller)) {
        ssize_t size = recv(channel->caller, request, 1, 0);
        if (size == 1)
            return true;
        if (size < 0 && errno == EAGAIN &&
            os_monotonic_time() - channel->called_at < REQUEST_TIMEOUT)
            return false;
    }
    disconnect(channel);
    return false;
}

void channel_answer(struct channel *channel, const char *answer, bool keeps_open)
{
    send(channel->caller, answer, strlen(answer), MSG_NOSIGNAL);
    if (!keeps_open)
        disconnect(channel);
}

static struct error *call_failed(int code)
{
    bool is_absent = code == ENOENT || code == ECONNREFUSED || code == ECONNRESET || code == EPIPE;
    struct error *error = error_system(code == EAGAIN ? ETIMEDOUT : code, "calling it");
    error->code = is_absent ? ESRCH : error->code;
    return error;
}

struct error *channel_call(const char *path, uint8_t request, uint64_t timeout,
                           char answer[CHANNEL_ANSWER_SIZE])
{
    AUTO_CLOSE int folder = -1;
    struct sockaddr_un address;
    TRY(locate(path, &folder, &address));
    /* Whoever owns the folder could otherwise have root call any socket. */
    struct stat status;
    if (lstat(address.sun_path, &status) == 0 && S_ISLNK(status.st_mode))
        return error_new("%s is a link", path);
    AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    struct timeval limit = {(time_t)(timeout / SECOND), (long)(timeout % SECOND / MICROSECOND)};
    if (connection < 0 ||
        setsockopt(connection, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) != 0 ||
        setsockopt(connection, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) != 0 ||
        connect(connection, (struct sockaddr *)&address, sizeof(address)) != 0 ||
        send(connection, &request, 1, MSG_NOSIGNAL) != 1)
        return call_failed(errno);
    ssize_t size = recv(connection, answer, CHANNEL_ANSWER_SIZE - 1, 0);
    if (size <= 0)
        return call_failed(size ? errno : ECONNRESET);
    answer[size] = 0;
    poll(&(struct pollfd){connection, POLLRDHUP, 0}, 1, -1);
    return NULL;
}

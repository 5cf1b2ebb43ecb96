/* The channel is a named pipe with a random name, so nobody can create it first. The path is a
 * private file that holds the name. It is deleted when we exit, so a later pipe of that name gets
 * no calls. */
#include "os/channel.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "os/os.h"
#include "os/windows/security.h"

#include <wincrypt.h>

#define REQUEST_TIMEOUT (5 * SECOND) /* a silent caller blocks the others */

struct pipe_key {
    uint64_t halves[2];
};

struct channel {
    SECURITY_ATTRIBUTES security;
    wchar_t *name;
    HANDLE file;
    HANDLE pipe;
    OVERLAPPED connection;
    uint64_t called_at; /* 0 while there is no caller */
};

static wchar_t *pipe_name(const struct pipe_key *key)
{
    AUTO_FREE char *name = heap_format("\\\\.\\pipe\\stackout-%016" PRIx64 "%016" PRIx64,
                                       key->halves[0], key->halves[1]);
    return api_widen(name);
}

static struct error *generate_key(struct pipe_key *key)
{
    HCRYPTPROV provider;
    if (!CryptAcquireContextA(&provider, NULL, NULL, PROV_RSA_FULL, CRYPT_VERIFYCONTEXT))
        return api_error(GetLastError(), "generating a random name");
    struct error *error = CryptGenRandom(provider, sizeof(*key), (BYTE *)key)
                              ? NULL
                              : api_error(GetLastError(), "generating a random name");
    CryptReleaseContext(provider, 0);
    return error;
}

/* Each caller has an instance of its own, since closing one, unlike disconnecting it, leaves the
 * answer to be read. The next comes first, so that the name is never free. */
static struct error *await_caller(struct channel *self)
{
    DWORD first = self->pipe ? 0 : FILE_FLAG_FIRST_PIPE_INSTANCE;
    HANDLE next = CreateNamedPipeW(self->name, PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | first,
                                   PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES,
                                   CHANNEL_ANSWER_SIZE, CHANNEL_ANSWER_SIZE, 0, &self->security);
    if (next == INVALID_HANDLE_VALUE)
        return api_error(GetLastError(), "creating a pipe");
    api_close_pointer(&self->pipe);
    self->pipe = next;
    self->connection = (OVERLAPPED){0};
    bool is_pending =
        !ConnectNamedPipe(next, &self->connection) && GetLastError() == ERROR_IO_PENDING;
    self->called_at = is_pending ? 0 : os_monotonic_time();
    return NULL;
}

static struct error *start_listening(struct channel *self, const char *path)
{
    struct pipe_key key = {0};
    TRY(security_attributes_init_private(&self->security));
    TRY(generate_key(&key));
    self->name = pipe_name(&key);
    TRY(await_caller(self));
    AUTO_FREE wchar_t *wide = api_path(path);
    self->file = CreateFileW(wide, GENERIC_WRITE, FILE_SHARE_READ, &self->security, CREATE_NEW,
                             FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT, NULL);
    DWORD size;
    return self->file != INVALID_HANDLE_VALUE &&
                   WriteFile(self->file, &key, sizeof(key), &size, NULL)
               ? NULL
               : api_error(GetLastError(), "creating a file");
}

struct error *channel_open(const char *path, struct channel **channel)
{
    struct channel *self = heap_allocate(1, sizeof(*self));
    struct error *error = start_listening(self, path);
    if (error)
        channel_close(self);
    else
        *channel = self;
    return error;
}

void channel_close(struct channel *channel)
{
    if (!channel)
        return;
    api_close_pointer(&channel->file);
    /* Windows writes to `connection` until that is over. */
    if (channel->pipe && !channel->called_at && CancelIo(channel->pipe))
        GetOverlappedResult(channel->pipe, &channel->connection, &(DWORD){0}, TRUE);
    api_close_pointer(&channel->pipe);
    security_attributes_deinit(&channel->security);
    free(channel->name);
    free(channel);
}

/* Gives the number of bytes, which is 0 after a failure or once the time is up. */
static DWORD transfer(HANDLE pipe, bool writes, void *bytes, DWORD size, DWORD timeout)
{
    AUTO_HANDLE HANDLE event = CreateEventW(NULL, TRUE, FALSE, NULL);
    OVERLAPPED step = {.hEvent = event};
    BOOL is_done = writes ? WriteFile(pipe, bytes, size, NULL, &step)
                          : ReadFile(pipe, bytes, size, NULL, &step);
    if (!is_done && GetLastError() != ERROR_IO_PENDING)
        return 0;
    if (!is_done && WaitForSingleObject(event, timeout) != WAIT_OBJECT_0)
        CancelIo(pipe);
    return GetOverlappedResult(pipe, &step, &size, TRUE) ? size : 0;
}

bool channel_take(struct channel *channel, uint8_t *request)
{
    if (!channel->called_at && !HasOverlappedIoCompleted(&channel->connection))
        return false;
    channel->called_at = channel->called_at ?: os_monotonic_time();
    DWORD waiting = 0;
    bool is_there = PeekNamedPipe(channel->pipe, NULL, 0, NULL, &waiting, NULL);
    if (waiting && transfer(channel->pipe, false, request, 1, 0))
        return true;
    if (!is_there || os_monotonic_time() - channel->called_at >= REQUEST_TIMEOUT)
        error_free(await_caller(channel)); /* the next call tries again */
    return false;
}

void channel_answer(struct channel *channel, const char *answer, bool keeps_open)
{
    transfer(channel->pipe, true, (void *)answer, (DWORD)strlen(answer), 0);
    if (!keeps_open)
        error_free(await_caller(channel));
}

static struct error *call_failed(DWORD code)
{
    bool is_late = code == ERROR_OPERATION_ABORTED || code == ERROR_SEM_TIMEOUT;
    struct error *error = api_error(is_late ? ERROR_SEM_TIMEOUT : code, "calling it");
    error->code = is_late ? ETIMEDOUT : error->code == EACCES ? EACCES : ESRCH;
    return error;
}

static struct error *read_key(const char *path, struct pipe_key *key)
{
    AUTO_FCLOSE FILE *file = NULL;
    struct error *error = os_file_open(path, &file);
    if (error && error->code == ENOENT)
        error->code = ESRCH;
    return error || fread(key, sizeof(*key), 1, file) ? error : call_failed(ERROR_FILE_NOT_FOUND);
}

struct error *channel_call(const char *path, uint8_t request, uint64_t timeout,
                           char answer[CHANNEL_ANSWER_SIZE])
{
    struct pipe_key key = {0};
    TRY(read_key(path, &key));
    AUTO_FREE wchar_t *name = pipe_name(&key);
    DWORD limit = api_milliseconds(timeout);
    AUTO_HANDLE HANDLE pipe = INVALID_HANDLE_VALUE;
    while (pipe == INVALID_HANDLE_VALUE) {
        /* Its server must not be able to act as us. */
        pipe = CreateFileW(name, GENERIC_READ | GENERIC_WRITE, 0, NULL, OPEN_EXISTING,
                           FILE_FLAG_OVERLAPPED | SECURITY_SQOS_PRESENT | SECURITY_ANONYMOUS, NULL);
        if (pipe == INVALID_HANDLE_VALUE &&
            (GetLastError() != ERROR_PIPE_BUSY || !WaitNamedPipeW(name, limit)))
            return call_failed(GetLastError());
    }
    DWORD size = transfer(pipe, true, &request, 1, limit)
                     ? transfer(pipe, false, answer, CHANNEL_ANSWER_SIZE - 1, limit)
                     : 0;
    if (!size)
        return call_failed(GetLastError());
    answer[size] = 0;
    transfer(pipe, false, &request, 1, INFINITE);
    return NULL;
}

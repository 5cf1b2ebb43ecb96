#include "symbol/pe/store/store_server.h"

#include <errno.h>
#include <inttypes.h>

#include "base/text.h"
#include "os/http.h"
#include "os/os.h"
#include "symbol/pe/store/seen_set.h"
#include "symbol/pe/store/store_disk.h"
#include "symbol/pe/store/store_path.h"

/* Some servers answer only to agents that start like Microsoft's own. */
#define AGENT "Microsoft-Symbol-Server/10.0.0.0 stackout/" STACKOUT_VERSION
#define LACKS_WPAD "the network has no WPAD server"
#define MAX_FILE_SIZE (4ULL << 30)

enum {
    TRANSFER_SECONDS = 1800,
};

struct transfer {
    struct http_exchange exchange;
    FILE *file;
    int write_error; /* an errno */
};

/* Its strings last as long as the lookup. */
struct request {
    const char *url;
    const char *shown; /* the URL without a user and password */
    const char *name;
    const char *folder;  /* in the cache */
    const char *partial; /* holds the download until it has been checked */
};

static bool receive(struct http_exchange *exchange, const void *bytes, size_t size)
{
    struct transfer *transfer = CONTAINER_OF(exchange, struct transfer, exchange);
    if (fwrite(bytes, 1, size, transfer->file) != size)
        transfer->write_error = errno ? errno : EIO;
    return !transfer->write_error;
}

static void append_part(struct buffer *url, const char *part)
{
    if (url->bytes[url->size - 1] != '/')
        buffer_append_byte(url, '/');
    text_append_url_part(url, part);
}

static const char *url_of(struct store_lookup *lookup, const char *server, const char *name)
{
    CLEANUP(buffer_deinit) struct buffer url = {0};
    buffer_append_text(&url, server);
    append_part(&url, lookup->name);
    append_part(&url, lookup->key.text);
    append_part(&url, name);
    return arena_copy(&lookup->storage, url.bytes, url.size);
}

static const char *without_password(struct store_lookup *lookup, const char *url)
{
    const char *authority = strstr(url, "//") + 2, *host = authority;
    for (const char *at = authority; *at && *at != '/'; at++)
        host = *at == '@' ? at + 1 : host;
    return store_lookup_format(lookup, "%.*s%s", (int)(authority - url), url, host);
}

/* A bucket answers 403 for what it does not have. */
static bool means_missing(unsigned status)
{
    return status == 403 || status == 404 || status == 410;
}

static struct error *download(struct seen_set *seen, const struct request *request,
                              struct transfer *transfer)
{
    struct error *error = os_file_create_private(request->partial, true, &transfer->file);
    if (error)
        return error_wrap(error, "cannot write %s", request->partial);
    transfer->exchange = (struct http_exchange){request->url,
                                                AGENT,
                                                .max_seconds = TRANSFER_SECONDS,
                                                .max_bytes = MAX_FILE_SIZE,
                                                .receive = receive,
                                                .acts_as_user = true,
                                                .lacks_wpad = seen_set_has(seen, LACKS_WPAD)};
    error = http_perform(&transfer->exchange);
    if (transfer->exchange.lacks_wpad)
        seen_set_add(seen, LACKS_WPAD);
    if (fclose(transfer->file) != 0 && !transfer->write_error)
        transfer->write_error = errno;
    if (transfer->write_error || transfer->exchange.is_too_large)
        error_free(error);
    if (transfer->write_error)
        return error_system(transfer->write_error, "writing %s", request->partial);
    if (transfer->exchange.is_too_large)
        return NULL;
    if (error || transfer->exchange.status == HTTP_OK || means_missing(transfer->exchange.status))
        return error;
    error = error_new("it answered with the status %u", transfer->exchange.status);
    return transfer->exchange.status == HTTP_UNAUTHORIZED
               ? error_add(error, "it wants a login: put user:password@ in its URL")
               : error;
}

/* Windows cannot rename a file that is mapped, so it is opened once to check it and once to use. */
static struct error *move_to_cache(struct store_lookup *lookup, const struct request *request)
{
    struct stored_file file = {.path = heap_string(request->partial)};
    struct error *error = store_lookup_check(lookup, &file);
    stored_file_deinit(&file);
    TRY(error);
    TRY(store_disk_make_folder(request->folder));
    AUTO_FREE char *path = store_path_join(request->folder, request->name);
    error = os_file_rename(request->partial, path);
    /* The rename also fails where another run was first, and has the file open. */
    store_lookup_try(lookup, path);
    if (!store_lookup_is_done(lookup))
        return error;
    error_free(error);
    store_lookup_log(lookup, LOG_LEVEL_INFO, "%s: fetched %s", lookup->module->path,
                     request->shown);
    return NULL;
}

/* An error is a reason to stop using the server. */
static struct error *fetch(struct store_lookup *lookup, const struct request *request)
{
    if (store_lookup_is_done(lookup) || seen_set_has(lookup->search->seen, request->url))
        return NULL;
    struct transfer transfer = {0};
    struct error *error = download(lookup->search->seen, request, &transfer), *rejection = NULL;
    if (transfer.exchange.is_too_large)
        rejection = error_new("it is over the limit of 4 GB");
    else if (!error && transfer.exchange.status == HTTP_OK)
        rejection = move_to_cache(lookup, request);
    else if (!error)
        store_lookup_log(lookup, LOG_LEVEL_INFO, "%s: the status of %s is %u", lookup->module->path,
                         request->shown, transfer.exchange.status);
    if (rejection)
        store_lookup_reject(lookup, request->shown, rejection);
    os_file_remove(request->partial);
    seen_set_add(lookup->search->seen, request->url);
    return error;
}

static struct error *ask(struct store_lookup *lookup, const char *server)
{
    AUTO_FREE char *cache = store_disk_cache();
    if (!cache)
        return error_new("this user has no home folder to keep downloads in");
    TRY(store_disk_make_folder(cache));
    AUTO_FREE char *builds = store_path_join(cache, lookup->name);
    AUTO_FREE char *folder = store_path_join(builds, lookup->key.text);
    AUTO_FREE char *partial =
        store_path_join(cache, store_lookup_format(lookup, "partial-%" PRIu32 "-%" PRIx64,
                                                   os_thread_id(), os_wall_time()));
    const char *names[] = {lookup->name, lookup->packed_name};
    for (size_t index = 0; index < COUNT_OF(names); index++) {
        const char *url = url_of(lookup, server, names[index]);
        TRY(fetch(lookup, &(struct request){url, without_password(lookup, url), names[index],
                                            folder, partial}));
    }
    return NULL;
}

void store_server_search(struct store_lookup *lookup, const char *server)
{
    if (store_lookup_is_done(lookup) || seen_set_has(lookup->search->seen, server))
        return;
    struct error *error = ask(lookup, server);
    if (error && seen_set_add(lookup->search->seen, server)) {
        AUTO_FREE char *reason = error_flatten(error);
        store_lookup_log(lookup, LOG_LEVEL_WARNING, "giving up on the symbol server %s: %s",
                         without_password(lookup, server), reason);
    }
    error_free(error);
}

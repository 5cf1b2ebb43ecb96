/* HTTP through libcurl, which is loaded at run time so that stackout needs it only here. */
#include <dlfcn.h>
#include <pthread.h>
#include <strings.h>

#include "os/http.h"
#include "os/os.h"
#include "os/standard_input.h"

/* The numbers of curl.h, which are part of its stable interface. */
enum {
    CURLOPT_TIMEOUT = 13,
    CURLOPT_LOW_SPEED_LIMIT = 19,
    CURLOPT_LOW_SPEED_TIME = 20,
    CURLOPT_NOPROGRESS = 43,
    CURLOPT_FAILONERROR = 45,
    CURLOPT_FOLLOWLOCATION = 52,
    CURLOPT_POSTFIELDSIZE = 60,
    CURLOPT_MAXREDIRS = 68,
    CURLOPT_CONNECTTIMEOUT = 78,
    CURLOPT_NOSIGNAL = 99,
    CURLOPT_REDIR_PROTOCOLS = 182,
    CURLOPT_WRITEDATA = 10001,
    CURLOPT_URL = 10002,
    CURLOPT_ERRORBUFFER = 10010,
    CURLOPT_POSTFIELDS = 10015,
    CURLOPT_USERAGENT = 10018,
    CURLOPT_HTTPHEADER = 10023,
    CURLOPT_XFERINFODATA = 10057,
    CURLOPT_CAINFO = 10065,
    CURLOPT_CAPATH = 10097,
    CURLOPT_WRITEFUNCTION = 20011,
    CURLOPT_XFERINFOFUNCTION = 20219,
    CURLOPT_MAXFILESIZE_LARGE = 30117,
    CURLINFO_RESPONSE_CODE = 0x200002,
    CURLINFO_RETRY_AFTER = 0x600039,
    CURLPROTO_HTTP = 1,
    CURLPROTO_HTTPS = 2,
    CURLE_HTTP_RETURNED_ERROR = 22,
    CURLE_FILESIZE_EXCEEDED = 63,
    CURL_ERROR_SIZE = 256,
};

struct curl {
    void *(*init)(void);
    int (*set)(void *handle, int option, ...);
    int (*perform)(void *handle);
    int (*get)(void *handle, int info, ...);
    const char *(*describe)(int code);
    void (*cleanup)(void *handle);
    void *(*append)(void *list, const char *text);
    void (*free_list)(void *list);
};

/* It stays loaded, since its TLS library cannot safely be unloaded. */
static bool load(struct curl *curl)
{
    void *library = dlopen("libcurl.so.4", RTLD_NOW);
    if (!library)
        library = dlopen("libcurl-gnutls.so.4", RTLD_NOW);
    if (!library)
        return false;
    *curl = (struct curl){
        dlsym(library, "curl_easy_init"),     dlsym(library, "curl_easy_setopt"),
        dlsym(library, "curl_easy_perform"),  dlsym(library, "curl_easy_getinfo"),
        dlsym(library, "curl_easy_strerror"), dlsym(library, "curl_easy_cleanup"),
        dlsym(library, "curl_slist_append"),  dlsym(library, "curl_slist_free_all"),
    };
    return true;
}

static struct error *explain_absence(void)
{
    return error_add(error_new("loading libcurl failed: %s", dlerror()), "install libcurl4");
}

static const char *path_of(const char *ca_file)
{
    return standard_input_is_named(ca_file) ? "/dev/stdin" : ca_file;
}

struct error *http_check(const char *ca_file)
{
    AUTO_FCLOSE FILE *file = NULL;
    struct error *error = ca_file ? os_file_open(path_of(ca_file), &file) : NULL;
    if (error)
        return error_wrap(error, "cannot read %s", ca_file);
    return load(&(struct curl){0}) ? NULL : explain_absence();
}

static size_t receive(const char *bytes, size_t size, size_t count, void *exchange)
{
    return http_deliver(exchange, bytes, size * count) ? size * count : 0;
}

static int on_progress(void *context, int64_t to_get, int64_t got, int64_t to_send, int64_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    struct http_exchange *exchange = context;
    return exchange->is_cancelled(exchange);
}

static void configure(const struct curl *curl, void *handle, struct http_exchange *exchange)
{
    bool is_secure = strncasecmp(exchange->url, "https:", 6) == 0;
    const long numbers[][2] = {
        {CURLOPT_CONNECTTIMEOUT, HTTP_CONNECT_SECONDS},
        {CURLOPT_LOW_SPEED_LIMIT, 1},
        {CURLOPT_LOW_SPEED_TIME, http_silence_seconds(exchange)},
        {CURLOPT_TIMEOUT, exchange->max_seconds},
        {CURLOPT_MAXFILESIZE_LARGE, (long)exchange->max_bytes},
        {CURLOPT_FOLLOWLOCATION, !exchange->body},
        {CURLOPT_MAXREDIRS, HTTP_MAX_REDIRECTS},
        {CURLOPT_REDIR_PROTOCOLS, CURLPROTO_HTTPS | (is_secure ? 0 : CURLPROTO_HTTP)},
        {CURLOPT_FAILONERROR, !exchange->body},
        {CURLOPT_NOSIGNAL, true},
        {CURLOPT_NOPROGRESS, !exchange->is_cancelled},
    };
    for (size_t index = 0; index < COUNT_OF(numbers); index++)
        curl->set(handle, (int)numbers[index][0], numbers[index][1]);
    curl->set(handle, CURLOPT_URL, exchange->url);
    curl->set(handle, CURLOPT_USERAGENT, exchange->agent);
    curl->set(handle, CURLOPT_WRITEFUNCTION, receive);
    curl->set(handle, CURLOPT_WRITEDATA, exchange);
    curl->set(handle, CURLOPT_XFERINFOFUNCTION, on_progress);
    curl->set(handle, CURLOPT_XFERINFODATA, exchange);
    if (exchange->ca_file) {
        curl->set(handle, CURLOPT_CAINFO, path_of(exchange->ca_file));
        curl->set(handle, CURLOPT_CAPATH, NULL);
    }
    if (exchange->body) {
        curl->set(handle, CURLOPT_POSTFIELDSIZE, (long)exchange->body->size);
        curl->set(handle, CURLOPT_POSTFIELDS, exchange->body->bytes);
    }
}

struct error *http_perform(struct http_exchange *exchange)
{
    /* Before 7.84, the library's first start is not safe among threads. */
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    struct curl curl = {0};
    if (!load(&curl))
        return explain_absence();
    pthread_mutex_lock(&starting);
    void *handle = curl.init();
    pthread_mutex_unlock(&starting);
    if (!handle)
        return error_new("starting libcurl failed");
    char reason[CURL_ERROR_SIZE] = "";
    void *headers = NULL;
    for (const char *const *line = exchange->headers; line && *line; line++)
        headers = curl.append(headers, *line);
    configure(&curl, handle, exchange);
    curl.set(handle, CURLOPT_HTTPHEADER, headers);
    curl.set(handle, CURLOPT_ERRORBUFFER, reason);
    int code = curl.perform(handle);
    long status = 0;
    int64_t retry_after = 0;
    curl.get(handle, CURLINFO_RESPONSE_CODE, &status);
    curl.get(handle, CURLINFO_RETRY_AFTER, &retry_after);
    curl.cleanup(handle);
    curl.free_list(headers);
    exchange->status = (unsigned)status;
    exchange->retry_after = (uint64_t)MAX(retry_after, 0);
    exchange->is_too_large |= code == CURLE_FILESIZE_EXCEEDED;
    if (!code || code == CURLE_HTTP_RETURNED_ERROR)
        return NULL;
    return error_new("%s", *reason ? reason : curl.describe(code));
}

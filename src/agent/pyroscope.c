#include "agent/pyroscope.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/glob.h"
#include "base/text.h"
#include "base/utf16.h"
#include "os/http.h"
#include "os/os.h"
#include "os/standard_input.h"

#define WORD "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define NAME_CHARACTERS WORD "-./"
#define BLANKS " \t\r\n"

enum {
    MAX_LABELS = 20, /* of the server's 30, of which it adds some itself */
    MAX_LABEL_LENGTH = 1024,
    MAX_SECRET_BYTES = 8192,
    MAX_RESPONSE_BYTES = 64 << 10, /* the server repeats all the labels before it gives the cause */
    MAX_REASON_LENGTH = 400,
    REQUEST_SECONDS = 60,
    MAX_RETRY_SECONDS = 3600,
};

struct request {
    struct http_exchange exchange;
    const _Atomic uint64_t *deadline;
    struct buffer answer;
    ARRAY(char *) headers;
};

static void request_deinit(struct request *request)
{
    buffer_deinit(&request->answer);
    array_each (header, &request->headers)
        free(*header);
    array_deinit(&request->headers);
}

static bool is_one_line(const char *text)
{
    while ((uint8_t)*text >= ' ' && *text != 0x7f)
        text++;
    return !*text;
}

/* PowerShell's `>` writes UTF-16. */
struct error *pyroscope_read_secret(const char *path, struct buffer *secret)
{
    AUTO_FCLOSE FILE *file = NULL;
    struct error *error =
        standard_input_is_named(path) ? standard_input_open(&file) : os_file_open(path, &file);
    path = standard_input_describe(path);
    uint8_t bytes[MAX_SECRET_BYTES];
    size_t size = error ? 0 : fread(bytes, 1, sizeof(bytes), file);
    if (!error && ferror(file))
        error = error_system(errno, "reading it");
    if (error)
        return error_wrap(error, "cannot read %s", path);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    utf16_append_file(cursor_over(bytes, size), &text);
    while (text.size && text.bytes[text.size - 1] && strchr(BLANKS, text.bytes[text.size - 1]))
        text.size--;
    const char *start = buffer_string(&text);
    bool is_text = strlen(start) == text.size;
    start += strspn(start, BLANKS);
    if (!*start || !is_text || size == sizeof(bytes) || !is_one_line(start))
        return error_new("%s must hold the secret alone, on one line", path);
    buffer_append_text(secret, start);
    return NULL;
}

/* A file is read for each request, so that it can be renewed. */
static struct error *append_secret(const struct pyroscope_options *options, struct buffer *secret)
{
    if (!options->secret)
        return pyroscope_read_secret(options->token_file ?: options->password_file, secret);
    buffer_append_text(secret, options->secret);
    return NULL;
}

static struct error *add_headers(const struct pyroscope_options *options, struct request *request)
{
    CLEANUP(buffer_deinit) struct buffer secret = {0};
    CLEANUP(buffer_deinit) struct buffer encoded = {0};
    array_push(&request->headers, heap_string("Content-Type: application/octet-stream"));
    if (options->tenant)
        array_push(&request->headers, heap_format("X-Scope-OrgID: %s", options->tenant));
    if (options->token_file) {
        TRY(append_secret(options, &secret));
        array_push(&request->headers,
                   heap_format("Authorization: Bearer %s", buffer_string(&secret)));
    } else if (options->password_file) {
        buffer_format(&secret, "%s:", options->user);
        TRY(append_secret(options, &secret));
        text_append_base64(&encoded, secret.bytes, secret.size);
        array_push(&request->headers,
                   heap_format("Authorization: Basic %s", buffer_string(&encoded)));
    }
    array_push(&request->headers, NULL);
    return NULL;
}

static struct error *check_url(const char *url)
{
    const char *host = strstr(url, "://");
    if ((!glob_matches("http://?*", url, true) && !glob_matches("https://?*", url, true)) ||
        strpbrk(url, "?# ") || !is_one_line(url))
        return error_usage("--push takes the server's address alone, such as "
                           "http://pyroscope:4040");
    if (host[3 + strcspn(host + 3, "/@")] == '@')
        return error_add(error_usage("--push takes no password: every account can see arguments"),
                         "give --user and --password-file");
    return NULL;
}

static struct error *check_label(const char *label)
{
    size_t length = strspn(label, WORD);
    if (!length || label[length] != '=' || strspn(label, "0123456789") ||
        strncmp(label, "__", 2) == 0 || !label[length + 1] || strpbrk(label, ",{}") ||
        !is_one_line(label) || strlen(label) > MAX_LABEL_LENGTH)
        return error_add(error_usage("--label takes NAME=VALUE, not '%s'", label),
                         "a name has letters, digits and _, and a value no comma or brace");
    return NULL;
}

struct error *pyroscope_check(const struct pyroscope_options *options, struct log *log)
{
    TRY(check_url(options->url));
    if (options->name && options->name[strspn(options->name, NAME_CHARACTERS)])
        return error_usage("--name takes letters, digits and _ - . /, not '%s'", options->name);
    if (options->labels.count > MAX_LABELS)
        return error_usage("--label may be given %d times at most", MAX_LABELS);
    array_each (label, &options->labels)
        TRY(check_label(*label));
    if (options->tenant && options->tenant[strspn(options->tenant, WORD "!-.*'()")])
        return error_usage("--tenant takes letters, digits and ! - _ . * ' ( ), not '%s'",
                           options->tenant);
    if (!options->user != !options->password_file || (options->user && options->token_file))
        return error_usage("give either --token-file, or both --user and --password-file");
    CLEANUP(request_deinit) struct request request = {0};
    TRY(add_headers(options, &request));
    if ((options->user || options->token_file) && glob_matches("http:*", options->url, true))
        log_warning(log, "the secret goes to %s unencrypted: use https", options->url);
    struct error *error = http_check(options->ca_file);
    return error ? error_wrap(error, "cannot push to %s", options->url) : NULL;
}

char *pyroscope_name_for(const char *text)
{
    char *name = heap_string(*text ? text : "unknown");
    for (char *at = name; *(at += strspn(at, NAME_CHARACTERS));)
        *at = '_';
    return name;
}

static void append_series(struct buffer *url, const struct pyroscope_options *options)
{
    CLEANUP(buffer_deinit) struct buffer series = {0};
    bool has_host = false;
    buffer_format(&series, "%s{", options->name);
    array_each (label, &options->labels) {
        has_host |= strncmp(*label, "host=", strlen("host=")) == 0;
        buffer_format(&series, "%s,", *label);
    }
    AUTO_FREE char *own_host = os_host_name();
    AUTO_FREE char *host = pyroscope_name_for(own_host);
    if (!has_host)
        buffer_format(&series, "host=%s,", host);
    series.bytes[series.size - 1] = '}';
    text_append_url_part(url, buffer_string(&series));
}

static void append_url(struct buffer *url, const struct pyroscope_options *options,
                       const struct upload_batch *batch)
{
    buffer_append_text(url, options->url);
    while (url->bytes[url->size - 1] == '/')
        url->size--;
    if (!glob_matches("*://*/ingest", buffer_string(url), false))
        buffer_append_text(url, "/ingest");
    buffer_append_text(url, "?name=");
    append_series(url, options);
    uint64_t from = batch->from / SECOND;
    buffer_format(url, "&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=stackout", from,
                  MAX((uint64_t)(batch->until / SECOND), from + 1));
    buffer_format(url, "&sampleRate=%.0f", (double)SECOND / (double)batch->period);
}

static bool receive(struct http_exchange *exchange, const void *bytes, size_t size)
{
    struct buffer *answer = &CONTAINER_OF(exchange, struct request, exchange)->answer;
    buffer_append(answer, bytes, MIN(size, MAX_RESPONSE_BYTES - answer->size));
    return true;
}

static bool is_cancelled(struct http_exchange *exchange)
{
    return os_monotonic_time() > *CONTAINER_OF(exchange, struct request, exchange)->deadline;
}

/* Pyroscope's response to a success is empty. A proxy's sign-in page, or another server's front
 * page, also has the status 200. */
static bool is_acknowledgement(const char *text)
{
    return !*text || strcasecmp(text, "ok") == 0 || strcmp(text, "{}") == 0;
}

/* The words are NotInIngestionWindowErrorMsg's, in pkg/validation/validate.go. It refuses a profile
 * from the future with them too. Its times are in UTC, and sort as text. */
static bool says_too_old(const char *text)
{
    static const char own_mark[] = "is outside of ingestion window (profile timestamp: ";
    static const char end_mark[] = " ends at ";
    const char *own = strstr(text, own_mark);
    const char *end = own ? strstr(own, end_mark) : NULL;
    return own && (!end || strncmp(own + strlen(own_mark), end + strlen(end_mark),
                                   strlen("2006-01-02 15:04:05")) < 0);
}

/* pkg/ingester/pyroscope/ingest_handler.go answers 422 for every failure after it has read the
 * request, its own outages included. Only the code within the message tells whose fault it was. */
static enum pyroscope_outcome classify_failure(unsigned status, const char *text)
{
    if (status == 429 || status == 503 || strstr(text, "resource_exhausted: "))
        return PYROSCOPE_BUSY;
    if (!status || status == 502 || status == 504)
        return PYROSCOPE_UNREACHABLE;
    if (status / 100 == 4 && says_too_old(text))
        return PYROSCOPE_TOO_OLD;
    if (status == 422)
        return strstr(text, "invalid_argument: ") || strstr(text, "parsing IngestInput")
                   ? PYROSCOPE_REJECTED
                   : PYROSCOPE_FAILED;
    /* A 400 as a page is a proxy's, such as for plain HTTP on its port for TLS. */
    return (status == 400 && *text != '<') || status == 409 || status == 413 || status == 415
               ? PYROSCOPE_REJECTED
               : PYROSCOPE_FAILED;
}

static const char *remedy_for(unsigned status)
{
    if (status / 100 == 2)
        return "; that is not Pyroscope's answer, and may be a sign-in page: check --push and the "
               "credentials";
    if (status == 401 || status == 403)
        return "; check --token-file or --password-file, and --tenant";
    return status / 100 == 3 || status == 404 || status == 405 ? "; check --push" : "";
}

/* The caller frees it. A long answer keeps its start and its end, where the cause is. */
static char *describe_answer(unsigned status, const char *text)
{
    int length = (int)strcspn(text, "\r\n");
    int head = length > MAX_REASON_LENGTH ? MAX_REASON_LENGTH / 2 : length;
    int tail = head < length ? MAX_REASON_LENGTH / 2 : 0;
    return heap_format("it answered %u%s%.*s%s%.*s%s", status, length ? ": " : "", head, text,
                       tail ? "..." : "", tail, text + length - tail, remedy_for(status));
}

static const char *trim(struct buffer *text)
{
    while (text->size && strchr(BLANKS, text->bytes[text->size - 1]))
        text->size--;
    const char *start = buffer_string(text);
    return start + strspn(start, BLANKS);
}

struct pyroscope_response pyroscope_send(const struct pyroscope_options *options,
                                         const struct upload_batch *batch,
                                         const _Atomic uint64_t *deadline)
{
    CLEANUP(request_deinit) struct request request = {.deadline = deadline};
    CLEANUP(buffer_deinit) struct buffer url = {0};
    append_url(&url, options, batch);
    struct error *error = add_headers(options, &request);
    request.exchange = (struct http_exchange){
        .url = buffer_string(&url),
        .agent = "stackout/" STACKOUT_VERSION,
        .headers = (const char *const *)request.headers.items,
        .body = &batch->body,
        .ca_file = options->ca_file,
        .max_seconds = REQUEST_SECONDS,
        .max_bytes = 1 << 20,
        .receive = receive,
        .is_cancelled = is_cancelled,
    };
    error = error ?: http_perform(&request.exchange);
    unsigned status = request.exchange.status;
    const char *text = trim(&request.answer);
    bool is_whole = !error && !request.exchange.is_too_large && (*text || !request.answer.size);
    if (status / 100 == 2 && is_whole && is_acknowledgement(text))
        return (struct pyroscope_response){.outcome = PYROSCOPE_ACCEPTED};
    struct pyroscope_response answer = {
        classify_failure(status, text),
        MIN(request.exchange.retry_after, MAX_RETRY_SECONDS) * SECOND,
        error && status / 100 <= 2 ? error_flatten(error) : describe_answer(status, text)};
    error_free(error);
    return answer;
}

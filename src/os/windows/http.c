/* HTTP through WinHTTP. */
#include <string.h>
#include <strings.h>
#include <wchar.h>

#include "base/shell.h"
#include "os/http.h"
#include "os/os.h"
#include "os/windows/http_proxy.h"
#include "os/windows/winhttp_calls.h"

enum {
    PIECE_SIZE = 64 << 10,
    FIELD_LENGTH = 2048,
    MAX_RESENDS = 4,
};

struct address {
    wchar_t host[FIELD_LENGTH];
    wchar_t user[FIELD_LENGTH];
    wchar_t password[FIELD_LENGTH];
    const wchar_t *path; /* into the URL */
    INTERNET_PORT port;
    bool is_secure;
};

struct client {
    const struct address *address;
    const char *proxy; /* or NULL */
    bool may_log_on;   /* with the account that we run as, where WinHTTP's own policy allows it */
    HINTERNET session;
    HINTERNET connection;
    HINTERNET request;
};

static struct error *load(void)
{
    return WINHTTP(Open) ? NULL : error_new("this Windows has no winhttp.dll");
}

static void client_deinit(struct client *client)
{
    HINTERNET handles[] = {client->request, client->connection, client->session};
    for (size_t index = 0; index < COUNT_OF(handles); index++) {
        if (handles[index])
            WINHTTP(CloseHandle)(handles[index]);
    }
    client->request = client->connection = client->session = NULL;
}

/* The system's table of messages lacks WinHTTP's. */
static struct error *explain(DWORD code)
{
    switch (code) {
    case ERROR_WINHTTP_NAME_NOT_RESOLVED:
        return error_new("its name could not be resolved");
    case ERROR_WINHTTP_CANNOT_CONNECT:
        return error_new("connecting to it failed");
    case ERROR_WINHTTP_TIMEOUT:
        return error_new("it did not answer in time");
    case ERROR_WINHTTP_SECURE_FAILURE:
        return error_new("its certificate is not trusted, or it needs a later version of TLS");
    case ERROR_WINHTTP_LOGIN_FAILURE:
        return error_new("logging on with this Windows account failed");
    default:
        return api_error(code, "the request");
    }
}

static bool set(HINTERNET handle, DWORD option, DWORD value)
{
    return WINHTTP(SetOption)(handle, option, &value, sizeof(value));
}

static bool open_session(struct client *client, const struct http_exchange *exchange)
{
    AUTO_FREE wchar_t *wide = api_widen(exchange->agent);
    AUTO_FREE wchar_t *proxy = client->proxy ? api_widen(client->proxy) : NULL;
    DWORD access = proxy ? WINHTTP_ACCESS_TYPE_NAMED_PROXY : WINHTTP_ACCESS_TYPE_NO_PROXY;
    client->session = WINHTTP(Open)(wide, access, proxy, WINHTTP_NO_PROXY_BYPASS, 0);
    if (!client->session)
        return false;
    /* Server 2008 R2 has TLS 1.2 but leaves it off. Each system refuses the versions it lacks. */
    DWORD tls = WINHTTP_FLAG_SECURE_PROTOCOL_TLS1_2;
    if (!set(client->session, WINHTTP_OPTION_SECURE_PROTOCOLS,
             tls | WINHTTP_FLAG_SECURE_PROTOCOL_TLS1_3))
        set(client->session, WINHTTP_OPTION_SECURE_PROTOCOLS, tls);
    int connecting = HTTP_CONNECT_SECONDS * 1000, idle = (int)http_silence_seconds(exchange) * 1000;
    return WINHTTP(SetTimeouts)(client->session, connecting, connecting, idle, idle);
}

static void unescape(wchar_t *text)
{
    wchar_t *end = text;
    for (const wchar_t *at = text; *at; end++) {
        bool is_escape = *at == L'%' && iswxdigit(at[1]) && iswxdigit(at[2]);
        *end = is_escape ? (wchar_t)wcstoul((wchar_t[]){at[1], at[2], 0}, NULL, 16) : *at;
        at += is_escape ? 3 : 1;
    }
    *end = 0;
}

static bool split_url(const wchar_t *url, struct address *address)
{
    URL_COMPONENTS parts = {.dwStructSize = sizeof(parts),
                            .lpszHostName = address->host,
                            .dwHostNameLength = FIELD_LENGTH,
                            .lpszUserName = address->user,
                            .dwUserNameLength = FIELD_LENGTH,
                            .lpszPassword = address->password,
                            .dwPasswordLength = FIELD_LENGTH,
                            .dwUrlPathLength = (DWORD)-1};
    if (!WINHTTP(CrackUrl)(url, 0, 0, &parts))
        return false;
    unescape(address->user);
    unescape(address->password);
    address->path = parts.lpszUrlPath;
    address->port = parts.nPort;
    address->is_secure = parts.nScheme == INTERNET_SCHEME_HTTPS;
    return true;
}

static bool open_request(struct client *client, const wchar_t *verb)
{
    const struct address *address = client->address;
    client->connection = WINHTTP(Connect)(client->session, address->host, address->port, 0);
    DWORD flags = WINHTTP_FLAG_ESCAPE_DISABLE | (address->is_secure ? WINHTTP_FLAG_SECURE : 0);
    if (client->connection)
        client->request =
            WINHTTP(OpenRequest)(client->connection, verb, address->path, NULL, NULL, NULL, flags);
    HINTERNET request = client->request;
    bool is_anonymous = !client->may_log_on && !*address->user;
    /* At the medium level, WinHTTP logs on to proxies and to the intranet alone. */
    return request &&
           set(request, WINHTTP_OPTION_DISABLE_FEATURE,
               WINHTTP_DISABLE_REDIRECTS | (is_anonymous ? WINHTTP_DISABLE_AUTHENTICATION : 0)) &&
           set(request, WINHTTP_OPTION_AUTOLOGON_POLICY,
               client->may_log_on ? WINHTTP_AUTOLOGON_SECURITY_LEVEL_MEDIUM
                                  : WINHTTP_AUTOLOGON_SECURITY_LEVEL_HIGH) &&
           (!*address->user ||
            WINHTTP(SetCredentials)(request, WINHTTP_AUTH_TARGET_SERVER, WINHTTP_AUTH_SCHEME_BASIC,
                                    address->user, address->password, NULL));
}

/* The caller frees it. NULL if the response has none. */
static char *header(const struct client *client, DWORD which)
{
    wchar_t value[4 * FIELD_LENGTH];
    DWORD size = sizeof(value);
    return WINHTTP(QueryHeaders)(client->request, which, NULL, value, &size, NULL)
               ? api_narrow(value, -1)
               : NULL;
}

static uint64_t header_number(const struct client *client, DWORD which)
{
    AUTO_FREE char *text = header(client, which);
    return text ? strtoull(text, NULL, 10) : 0;
}

static struct error *read_body(const struct client *client, struct http_exchange *exchange)
{
    uint64_t size = header_number(client, WINHTTP_QUERY_CONTENT_LENGTH);
    uint64_t deadline = os_monotonic_time() + exchange->max_seconds * SECOND;
    AUTO_FREE void *piece = heap_allocate(1, PIECE_SIZE);
    exchange->is_too_large = size > exchange->max_bytes;
    for (DWORD count = 1; count && !exchange->is_too_large;) {
        if (!WINHTTP(ReadData)(client->request, piece, PIECE_SIZE, &count))
            return explain(GetLastError());
        if (os_monotonic_time() > deadline)
            return explain(ERROR_WINHTTP_TIMEOUT);
        if (!http_deliver(exchange, piece, count))
            return NULL;
    }
    return exchange->received < size ? error_new("it ended the transfer early") : NULL;
}

/* It is a count of seconds, or a date. */
static uint64_t read_retry_after(const struct client *client)
{
    SYSTEMTIME date;
    FILETIME time;
    uint64_t seconds = header_number(client, WINHTTP_QUERY_RETRY_AFTER);
    if (seconds ||
        !WINHTTP(QueryHeaders)(client->request,
                               WINHTTP_QUERY_RETRY_AFTER | WINHTTP_QUERY_FLAG_SYSTEMTIME, NULL,
                               &date, &(DWORD){sizeof(date)}, NULL) ||
        !SystemTimeToFileTime(&date, &time))
        return seconds;
    uint64_t now = os_wall_time() / SECOND;
    return MAX(api_wall_time_of(time) / SECOND, now) - now;
}

/* Gives 0 or the code of an error. */
static DWORD send_request(const struct client *client, struct http_exchange *exchange)
{
    CLEANUP(buffer_deinit) struct buffer lines = {0};
    for (const char *const *line = exchange->headers; line && *line; line++)
        buffer_format(&lines, "%s\r\n", *line);
    AUTO_FREE wchar_t *headers = api_widen(buffer_string(&lines));
    struct buffer body = exchange->body ? *exchange->body : (struct buffer){0};
    /* WinHTTP asks for each further round of NTLM or Negotiate with an error. */
    for (int round = 0; round < MAX_RESENDS; round++) {
        if (WINHTTP(SendRequest)(client->request, *headers ? headers : NULL, (DWORD)wcslen(headers),
                                 body.bytes, (DWORD)body.size, (DWORD)body.size, 0) &&
            WINHTTP(ReceiveResponse)(client->request, NULL)) {
            exchange->status = (unsigned)header_number(client, WINHTTP_QUERY_STATUS_CODE);
            return ERROR_SUCCESS;
        }
        if (GetLastError() != ERROR_WINHTTP_RESEND_REQUEST)
            return GetLastError();
    }
    return ERROR_WINHTTP_LOGIN_FAILURE;
}

/* Has WinHTTP answer a challenge of that target with the account that we run as. */
static bool accept_challenge(const struct client *client, DWORD wanted_target)
{
    DWORD schemes, first, target;
    if (!WINHTTP(QueryAuthSchemes)(client->request, &schemes, &first, &target) ||
        target != wanted_target)
        return false;
    DWORD scheme = schemes & WINHTTP_AUTH_SCHEME_NEGOTIATE ?: schemes & WINHTTP_AUTH_SCHEME_NTLM;
    return scheme && WINHTTP(SetCredentials)(client->request, target, scheme, NULL, NULL, NULL);
}

static DWORD open_and_send(struct client *client, struct http_exchange *exchange)
{
    client_deinit(client);
    if (!open_session(client, exchange) || !open_request(client, exchange->body ? L"POST" : L"GET"))
        return GetLastError();
    return send_request(client, exchange);
}

/* The first request is anonymous. Only the challenge of our own proxy, or of a server on the
 * intranet that we reach without one, leads to a second with a logon. */
static DWORD send_and_log_on(struct client *client, struct http_exchange *exchange)
{
    client->may_log_on = false;
    DWORD code = open_and_send(client, exchange);
    AUTO_FREE char *host = api_narrow(client->address->host, -1);
    unsigned challenge = client->proxy ? HTTP_PROXY_UNAUTHORIZED : HTTP_UNAUTHORIZED;
    if (code || exchange->status != challenge || !exchange->acts_as_user ||
        (!client->proxy && (!http_is_intranet_name(host) || *client->address->user)))
        return code;
    client->may_log_on = true;
    code = open_and_send(client, exchange);
    if (!code && exchange->status == challenge &&
        accept_challenge(client,
                         client->proxy ? WINHTTP_AUTH_TARGET_PROXY : WINHTTP_AUTH_TARGET_SERVER))
        code = send_request(client, exchange);
    return code;
}

static struct http_proxies find_proxies(const struct address *address,
                                        struct http_exchange *exchange)
{
    AUTO_FREE char *host = api_narrow(address->host, -1);
    AUTO_FREE char *path = api_narrow(address->path ?: L"", -1);
    unsigned usual = address->is_secure ? INTERNET_DEFAULT_HTTPS_PORT : INTERNET_DEFAULT_HTTP_PORT;
    AUTO_FREE char *port =
        address->port == usual ? heap_string("") : heap_format(":%u", address->port);
    AUTO_FREE char *url =
        heap_format("%s://%s%s%s", address->is_secure ? "https" : "http", host, port, path);
    return http_proxies_find(
        &(struct http_destination){url, host, address->port, address->is_secure}, exchange);
}

static bool is_unreachable(DWORD code)
{
    return code == ERROR_WINHTTP_NAME_NOT_RESOLVED || code == ERROR_WINHTTP_CANNOT_CONNECT ||
           code == ERROR_WINHTTP_TIMEOUT;
}

static struct error *explain_route(struct error *error, const struct client *client,
                                   const struct http_exchange *exchange)
{
    if (client->proxy)
        error = error_wrap(error, "asking the proxy %s", client->proxy);
    if (exchange->has_script_failed)
        error =
            error_add(error, "the proxy script in Windows' settings could not be fetched or run");
    return error;
}

/* Sets `location`, which the caller frees, if the answer is a redirect. */
static struct error *request_once(const char *url, struct http_exchange *exchange, char **location)
{
    TRY(load());
    AUTO_FREE wchar_t *wide = api_widen(url);
    AUTO_FREE struct address *address = heap_allocate(1, sizeof(*address));
    if (!split_url(wide, address))
        return explain(GetLastError());
    CLEANUP(http_proxies_deinit) struct http_proxies proxies = find_proxies(address, exchange);
    CLEANUP(client_deinit) struct client client = {.address = address};
    DWORD code;
    size_t tried = 0;
    /* A POST that timed out may have arrived. */
    do {
        client.proxy = proxies.addresses.count ? proxies.addresses.items[tried] : NULL;
        code = send_and_log_on(&client, exchange);
    } while (is_unreachable(code) && ++tried < proxies.addresses.count &&
             !(exchange->body && code == ERROR_WINHTTP_TIMEOUT));
    if (code)
        return explain_route(explain(code), &client, exchange);
    if (client.proxy && exchange->status == HTTP_PROXY_UNAUTHORIZED && exchange->acts_as_user)
        return error_add(error_new("the proxy %s did not accept this Windows account (status 407)",
                                   client.proxy),
                         "stackout logs on with Negotiate or NTLM: use an account that the proxy "
                         "admits, or run stackout symbolize on another machine");
    exchange->retry_after = read_retry_after(&client);
    if (exchange->status / 100 == 3 && !exchange->body)
        *location = header(&client, WINHTTP_QUERY_LOCATION);
    return exchange->status == HTTP_OK || exchange->body ? read_body(&client, exchange) : NULL;
}

/* The caller frees it. Only a location without a host keeps the user and the password. */
static char *resolve(const char *url, const char *location)
{
    const char *authority = strstr(url, "//"), *end = url + strcspn(url, "?");
    if (location[strcspn(location, ":/?")] == ':')
        end = url;
    else if (strncmp(location, "//", 2) == 0)
        end = authority;
    else if (*location == '/')
        end = authority + 2 + strcspn(authority + 2, "/?");
    else
        while (end[-1] != '/')
            end--;
    return heap_format("%.*s%s", (int)(end - url), url, location);
}

static bool is_secure(const char *url)
{
    return strncasecmp(url, "https:", 6) == 0;
}

/* We follow redirects ourselves, so that a password never reaches another host. */
struct error *http_perform(struct http_exchange *exchange)
{
    const char *url = exchange->url;
    AUTO_FREE char *current = heap_string(url);
    for (int redirects = 0; redirects <= HTTP_MAX_REDIRECTS; redirects++) {
        AUTO_FREE char *location = NULL;
        TRY(request_once(current, exchange, &location));
        if (!location)
            return NULL;
        AUTO_FREE char *previous = current;
        current = resolve(previous, location);
        if (!is_secure(current) && (is_secure(url) || strncasecmp(current, "http:", 5) != 0))
            return error_new("it redirects to a protocol that is not allowed");
    }
    return error_new("it redirects over %d times", HTTP_MAX_REDIRECTS);
}

struct error *http_check(const char *ca_file)
{
    if (!ca_file)
        return load();
    AUTO_FREE char *file = shell_quote_path(ca_file, "FILE");
    return error_add(error_usage("Windows trusts the authorities of its own store alone"),
                     "add yours with: certutil -addstore Root %s", file);
}

/* The order is that of browsers: WPAD and the PAC script, then the user's fixed proxy. The
 * machine's own, from `netsh winhttp`, comes last. Server 2008 lacks
 * WINHTTP_ACCESS_TYPE_AUTOMATIC_PROXY. */
#include "os/windows/http_proxy.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/glob.h"
#include "os/windows/winhttp_calls.h"

#define SEPARATORS "; \t\r\n"

bool http_is_intranet_name(const char *host)
{
    /* An address may be written as one number, and IPv6 has no dots either. */
    if (!isalpha((unsigned char)*host))
        return false;
    while (isalnum((unsigned char)*host) || *host == '-' || *host == '_')
        host++;
    return !*host;
}

/* The next entry of a list, which the caller frees, or NULL at its end. */
static char *next_entry(const char **list)
{
    const char *start = *list + strspn(*list, SEPARATORS);
    *list = start + strcspn(start, SEPARATORS);
    return *start ? heap_format("%.*s", (int)(*list - start), start) : NULL;
}

static const char *without_scheme(const char *entry)
{
    const char *end = strstr(entry, "://");
    return end ? end + strlen("://") : entry;
}

static bool is_bypassed(const struct http_destination *destination, const char *list)
{
    AUTO_FREE char *with_port = heap_format("%s:%u", destination->host, destination->port);
    for (;;) {
        AUTO_FREE char *entry = next_entry(&list);
        if (!entry)
            return false;
        const char *pattern = without_scheme(entry);
        if (strcasecmp(entry, "<local>") == 0 ? http_is_intranet_name(destination->host)
                                              : glob_matches(pattern, destination->host, true) ||
                                                    glob_matches(pattern, with_port, true))
            return true;
    }
}

/* The list is WINHTTP_PROXY_INFO's. An entry is "HOST:PORT", or for one protocol
 * "https=HOST:PORT". */
static void add_from_list(const struct http_destination *destination, const wchar_t *wide_list,
                          const wchar_t *wide_bypass, struct http_proxies *proxies)
{
    AUTO_FREE char *text = api_narrow(wide_list ?: L"", -1);
    AUTO_FREE char *bypass = api_narrow(wide_bypass ?: L"", -1);
    if (is_bypassed(destination, bypass))
        return;
    for (const char *list = text;;) {
        AUTO_FREE char *entry = next_entry(&list);
        if (!entry)
            return;
        const char *equals = strchr(entry, '=');
        if (equals && !glob_matches(destination->is_secure ? "https=*" : "http=*", entry, true))
            continue;
        const char *address = without_scheme(equals ? equals + 1 : entry);
        array_push(&proxies->addresses, heap_format("%.*s", (int)strcspn(address, "/"), address));
    }
}

static void add_from_info(const struct http_destination *destination,
                          const WINHTTP_PROXY_INFO *info, struct http_proxies *proxies)
{
    if (info->dwAccessType == WINHTTP_ACCESS_TYPE_NAMED_PROXY)
        add_from_list(destination, info->lpszProxy, info->lpszProxyBypass, proxies);
    GlobalFree(info->lpszProxy);
    GlobalFree(info->lpszProxyBypass);
}

/* With a NULL `script`, WPAD finds one. */
static bool run_script(const struct http_destination *destination, const wchar_t *script,
                       struct http_proxies *proxies)
{
    WINHTTP_AUTOPROXY_OPTIONS options = {WINHTTP_AUTOPROXY_CONFIG_URL, .lpszAutoConfigUrl = script};
    if (!script)
        options = (WINHTTP_AUTOPROXY_OPTIONS){WINHTTP_AUTOPROXY_AUTO_DETECT,
                                              .dwAutoDetectFlags = WINHTTP_AUTO_DETECT_TYPE_DHCP |
                                                                   WINHTTP_AUTO_DETECT_TYPE_DNS_A};
    HINTERNET session = WINHTTP(Open)(NULL, WINHTTP_ACCESS_TYPE_NO_PROXY, NULL, NULL, 0);
    if (!session)
        return false;
    int timeout = HTTP_CONNECT_SECONDS * 1000;
    WINHTTP(SetTimeouts)(session, timeout, timeout, timeout, timeout);
    AUTO_FREE wchar_t *url = api_widen(destination->url);
    WINHTTP_PROXY_INFO info = {0};
    bool is_done = WINHTTP(GetProxyForUrl)(session, url, &options, &info);
    /* Anyone on the network may answer WPAD, so only a script that the user named gets a logon.
     * Windows caches the script only if the first try is without one. */
    options.fAutoLogonIfChallenged = TRUE;
    if (!is_done && script && GetLastError() == ERROR_WINHTTP_LOGIN_FAILURE)
        is_done = WINHTTP(GetProxyForUrl)(session, url, &options, &info);
    if (is_done)
        add_from_info(destination, &info, proxies);
    WINHTTP(CloseHandle)(session);
    return is_done;
}

/* False if the user's settings do not say. */
static bool ask_user_settings(const struct http_destination *destination,
                              struct http_exchange *exchange, struct http_proxies *proxies)
{
    WINHTTP_CURRENT_USER_IE_PROXY_CONFIG user = {0};
    if (!WINHTTP(GetIEProxyConfigForCurrentUser)(&user))
        return false;
    bool is_decided = false;
    if (user.fAutoDetect && !exchange->lacks_wpad) {
        is_decided = run_script(destination, NULL, proxies);
        exchange->lacks_wpad = !is_decided;
    }
    if (!is_decided && user.lpszAutoConfigUrl) {
        is_decided = run_script(destination, user.lpszAutoConfigUrl, proxies);
        exchange->has_script_failed = !is_decided;
    }
    if (!is_decided && user.lpszProxy) {
        add_from_list(destination, user.lpszProxy, user.lpszProxyBypass, proxies);
        is_decided = true;
    }
    GlobalFree(user.lpszAutoConfigUrl);
    GlobalFree(user.lpszProxy);
    GlobalFree(user.lpszProxyBypass);
    return is_decided;
}

struct http_proxies http_proxies_find(const struct http_destination *destination,
                                      struct http_exchange *exchange)
{
    struct http_proxies proxies = {0};
    /* Windows never takes these to a proxy, so there is no need to ask the network for one. */
    if (is_bypassed(destination, "localhost 127.0.0.1 [::1] ::1") ||
        (exchange->acts_as_user && ask_user_settings(destination, exchange, &proxies)))
        return proxies;
    WINHTTP_PROXY_INFO machine = {0};
    if (WINHTTP(GetDefaultProxyConfiguration)(&machine))
        add_from_info(destination, &machine, &proxies);
    return proxies;
}

void http_proxies_deinit(struct http_proxies *proxies)
{
    array_each (address, &proxies->addresses)
        free(*address);
    array_deinit(&proxies->addresses);
}

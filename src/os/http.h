/* One HTTP request. Each OS implements it in one file, and loads its library only then. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum {
    HTTP_CONNECT_SECONDS = 10,
    HTTP_SILENCE_SECONDS = 30,
    HTTP_MAX_REDIRECTS = 5,
    HTTP_OK = 200,
    HTTP_UNAUTHORIZED = 401,
    HTTP_PROXY_UNAUTHORIZED = 407,
};

/* It borrows all that it points to. */
struct http_exchange {
    const char *url;
    const char *agent;
    const char *const *headers; /* whole lines, then NULL; or NULL */
    const struct buffer *body;  /* to POST; NULL for a GET */
    const char *ca_file;        /* a PEM file in place of the system's, on Linux; or NULL */
    unsigned max_seconds;
    uint64_t max_bytes;
    /* Takes a piece of the answer's body, which for a GET must have status 200. False stops it. */
    bool (*receive)(struct http_exchange *exchange, const void *bytes, size_t size);
    /* Polled about once a second, on Linux. It may be NULL. */
    bool (*is_cancelled)(struct http_exchange *exchange);
    /* On Windows, it follows the user's proxy settings before the machine's, and logs on to the
     * proxy or to a server on the intranet with the account that we run as. */
    bool acts_as_user;
    bool lacks_wpad; /* WPAD discovery takes seconds, so copy this to the next exchange */

    bool has_script_failed; /* the PAC script, so other settings were used */
    unsigned status;        /* of the last response, or 0 */
    bool is_too_large;      /* by its header or by its body */
    uint64_t received;      /* bytes of the body */
    uint64_t retry_after;   /* seconds, or 0 */
};

/* A GET follows redirects, but never from https to http. A status other than 200 is not an error.
 * The error is the cause alone. */
MUST_CHECK struct error *http_perform(struct http_exchange *exchange);

/* Fails if this machine cannot make such requests at all. */
MUST_CHECK struct error *http_check(const char *ca_file);

/* The rest is for those that implement this. A POST that times out early may be accepted twice. */
static inline unsigned http_silence_seconds(const struct http_exchange *exchange)
{
    return exchange->body ? exchange->max_seconds : HTTP_SILENCE_SECONDS;
}

static inline bool http_deliver(struct http_exchange *exchange, const void *bytes, size_t size)
{
    exchange->received += size;
    exchange->is_too_large = exchange->received > exchange->max_bytes;
    return !exchange->is_too_large && exchange->receive(exchange, bytes, size);
}

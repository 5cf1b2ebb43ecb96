/* Grafana Pyroscope's POST /ingest: its request, and what its answers mean. */
#pragma once

#include "agent/upload_batch.h"
#include "base/log.h"

/* It borrows the strings. All but the first two may be NULL. */
struct pyroscope_options {
    const char *url;
    const char *name;
    ARRAY(const char *) labels; /* each as NAME=VALUE */
    const char *tenant;
    const char *token_file;
    const char *user;
    const char *password_file;
    const char *secret; /* in place of the content of either file */
    const char *ca_file;
};

enum pyroscope_outcome {
    PYROSCOPE_ACCEPTED,
    PYROSCOPE_BUSY,        /* the server is at its rate limit, or says that it is unavailable */
    PYROSCOPE_FAILED,      /* the fault is probably the server's, the network's or our settings' */
    PYROSCOPE_UNREACHABLE, /* no answer came, or a gateway says that none did */
    PYROSCOPE_REJECTED,    /* the fault is this profile's */
    PYROSCOPE_TOO_OLD,     /* and so is every older one */
};

struct pyroscope_response {
    enum pyroscope_outcome outcome;
    uint64_t retry_after; /* nanoseconds, or 0 */
    char *reason;         /* unless it was accepted; the caller frees it */
};

/* Appends the secret in a file, or for "-" in standard input. */
MUST_CHECK struct error *pyroscope_read_secret(const char *path, struct buffer *secret);

/* Finds what would fail every request. */
MUST_CHECK struct error *pyroscope_check(const struct pyroscope_options *options, struct log *log);

/* The nearest name that the server takes. The caller frees it. */
NEVER_NULL char *pyroscope_name_for(const char *text);

/* It gives up once the monotonic clock has passed `deadline`, which may change meanwhile. */
struct pyroscope_response pyroscope_send(const struct pyroscope_options *options,
                                         const struct upload_batch *batch,
                                         const _Atomic uint64_t *deadline);
